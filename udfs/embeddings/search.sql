-- From the root of the repository:
--   npm ci --prefix udfs/embeddings --ignore-scripts
--   node dist/cli.js sql udfs/embeddings/embed.ts -f udfs/embeddings/search.sql
WITH answers(answer) AS (VALUES
  ('Parcels usually arrive within three working days.'),
  ('Choose "Forgot password" on the sign-in page.'),
  ('We refund any item that is sent back within a month.')
), questions(question) AS (VALUES
  ('I cannot log in'),
  ('How long does shipping take?'),
  ('Can I get my money back?')
)
SELECT question, max_by(answer, vector_cosine_similarity(question_embedding, answer_embedding)) AS answer
FROM (SELECT question, embed(question) AS question_embedding FROM questions),
     (SELECT answer, embed(answer) AS answer_embedding FROM answers)
GROUP BY question
ORDER BY question;
