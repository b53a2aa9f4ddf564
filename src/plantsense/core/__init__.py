"""What the four jobs share: tag binding, status, the stream driver, the model file."""
