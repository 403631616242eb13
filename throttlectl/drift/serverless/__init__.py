"""The limits that a serverless.yml would deploy, read without running the framework.

service.py is the way in. A value that only the framework can resolve is reported as unknown, with
its line, and never guessed.
"""
