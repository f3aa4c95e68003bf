"""Loading encoders, choosing device and precision, batching, and making a Trainer."""
