"""The `aht` command."""
