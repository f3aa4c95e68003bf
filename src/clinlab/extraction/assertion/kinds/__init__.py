"""The ways to decide a span's assertion. Each module is one option of `assertion`."""
