"""Language models: one pass that keeps what attacks need of each token, and fine-tuning."""
