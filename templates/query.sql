SELECT title, slug(title) AS slug
FROM VALUES ('Hello, Spark!'), ('Les Misérables'), (NULL) AS books(title);
