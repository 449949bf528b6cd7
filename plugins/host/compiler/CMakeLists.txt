# The host's compiler table.
