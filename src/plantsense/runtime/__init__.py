"""Running any engine: tag binding, preprocessing, status, the driver and the stream."""
