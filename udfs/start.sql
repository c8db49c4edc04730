-- `npm start` runs this with the functions of udfs/text.ts.
CREATE OR REPLACE TEMPORARY VIEW books USING csv
  OPTIONS (path 'udfs/books.csv', header true, inferSchema true);

SELECT year, title, slug(title) AS slug FROM books ORDER BY year;
