"""The `edgematch` command."""
