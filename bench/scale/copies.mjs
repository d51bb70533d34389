/** The columns that hold a run's id. Its rows are found by the first. */
const ID_COLUMNS = { runs: ['id', 'root_id'], nodes: ['run_id'] };

/** Stores copies of an ended run and its nodes, far quicker than running them. They sort as older than any real run. */
export async function copyRun(database, runId, copies) {
  for (const [table, idColumns] of Object.entries(ID_COLUMNS)) {
    const { fields } = await database.query(`SELECT * FROM ${table} LIMIT 0`);
    const columns = fields.map(({ name }) => (idColumns.includes(name) ? 'copy.id' : `original."${name}"`));
    // The outer join keeps the rows of each copy together, as those of a real run are.
    await database.query(
      `WITH original AS MATERIALIZED (SELECT * FROM ${table} WHERE ${idColumns[0]} = $1::uuid),
         copy AS MATERIALIZED (
           SELECT (lpad(to_hex(n), 8, '0') || substr($1::uuid::text, 9))::uuid AS id FROM generate_series(1, $2::int) n
         )
       INSERT INTO ${table} SELECT ${columns.join(', ')} FROM copy LEFT JOIN original ON true`,
      [runId, copies],
    );
  }
}

/** Does now what autovacuum would do in the middle of a measurement. */
export const vacuum = (database) => database.query('VACUUM ANALYZE runs, nodes');
