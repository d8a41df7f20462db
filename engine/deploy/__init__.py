"""One run of the step machinery: registration, steps, deletes and the executors."""
