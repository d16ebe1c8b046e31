"""MySQL and MariaDB: definitions by SHOW CREATE, and rows by INSERT into tables that have temporary names."""
