"""The only code that imports JAX or PyTorch. `aht.core.backend` loads it by name."""
