"""The paper's MappSent systems, and `mappsent-plus`."""
