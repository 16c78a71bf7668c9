"""Where an experiment's runs are scored."""
