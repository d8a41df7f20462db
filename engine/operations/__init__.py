"""Preview, update, refresh, destroy, import, rollback and recover."""
