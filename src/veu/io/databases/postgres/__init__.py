"""PostgreSQL: definitions by pg_dump, rows by COPY, and the whole copy in one transaction."""
