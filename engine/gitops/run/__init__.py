"""One run of one Stack: fetch, recover, plan, and apply if that plan is approved."""
