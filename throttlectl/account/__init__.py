"""What is known about one account and region. Each fact is read once, when it is first wanted."""
