dsn: sqlite://greetings.db
