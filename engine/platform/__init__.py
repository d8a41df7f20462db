"""The projects below one folder, planned through their stack references and updated in that order."""
