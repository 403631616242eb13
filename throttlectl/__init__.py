"""Find the AWS serverless limit that bites, change it safely, and put it back exactly."""

__version__ = "0.2.0"
