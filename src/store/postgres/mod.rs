//! PostgreSQL, shared by replicas. Ordering, locking and failover are all the database's.

mod tls;

use std::time::Duration;

use foldhash::HashMap;
use postgres::error::SqlState;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{ToSql, Type};
use postgres::{Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Result, StoreError};
use crate::store::sql::{Backend, Connection, Param, Row, Transaction};

const PATIENCE: Duration = Duration::from_secs(5);
/// Filters make many shapes of statement; past this many, the cache starts again.
const MAX_STATEMENTS: usize = 128;

impl From<postgres::Error> for StoreError {
    fn from(error: postgres::Error) -> Self {
        // The server's detail lines can quote rows, so only its message is kept.
        let cause = match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(source)) => format!("{error}: {source}"),
            (None, None) => error.to_string(),
        };
        let lasting = [
            SqlState::INVALID_PASSWORD,
            SqlState::INVALID_AUTHORIZATION_SPECIFICATION,
            SqlState::INVALID_CATALOG_NAME,
            SqlState::INSUFFICIENT_PRIVILEGE,
        ];
        match error.code() {
            Some(code) if lasting.contains(code) => Self::Refused(format!("PostgreSQL: {cause}")),
            _ => Self::Unavailable(format!("PostgreSQL: {cause}")),
        }
    }
}

pub struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Postgres {
    pub fn new(url: &str) -> Result<Self> {
        let (mut config, tls) = tls::configure(url)?;
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        // Without these, a database that vanishes leaves a call hanging for many minutes.
        config
            .connect_timeout(PATIENCE)
            .tcp_user_timeout(2 * PATIENCE)
            .keepalives_idle(PATIENCE)
            .keepalives_interval(PATIENCE / 5);
        config.application_name("spawnmeter");
        Ok(Self { config, tls })
    }

    /// Whether the URL itself holds a password.
    pub fn has_password(url: &str) -> bool {
        tls::configure(url).is_ok_and(|(config, _)| config.get_password().is_some())
    }
}

impl Backend for Postgres {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        let mut client = self.config.connect(self.tls.clone())?;
        // An acknowledgement needs a synced commit, and a frozen replica must not keep the checkpoint lock.
        client.batch_execute(
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
             SET idle_in_transaction_session_timeout = '60s'; SET client_min_messages = error",
        )?;
        Ok(Box::new(Session { client, statements: HashMap::default() }))
    }

    fn connect_journal(&self) -> Result<Box<dyn Connection>> {
        self.connect()
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn describe(&self) -> String {
        format!("PostgreSQL database {}", self.config.get_dbname().or(self.config.get_user()).unwrap_or_default())
    }

    fn dialect(&self, schema: &str) -> String {
        let words = [
            ("{KEY}", "BIGINT PRIMARY KEY"),
            ("{NAME}", "TEXT COLLATE \"C\""),
            ("{BYTES}", "BYTEA"),
            ("{CLUSTERED}", ""),
        ];
        words.iter().fold(schema.into(), |schema: String, (word, ours)| schema.replace(word, ours))
    }

    fn format(&self, connection: &mut dyn Connection) -> Result<i64> {
        // Not `to_regclass`: its cache can miss a table that another replica has just created.
        let exists = "SELECT count(*) FROM pg_tables WHERE tablename = 'format' AND schemaname = current_schema()";
        if connection.number(exists, &[])? == 0 {
            return Ok(0);
        }
        Ok(connection.number("SELECT version FROM format", &[])? as i64)
    }

    fn set_format(&self, connection: &mut dyn Connection, format: i64) -> Result {
        connection.batch("CREATE TABLE IF NOT EXISTS format (version BIGINT NOT NULL); DELETE FROM format")?;
        connection.execute("INSERT INTO format VALUES ($1)", &[format.into()])
    }

    fn append(&self, journal: &mut dyn Connection, _: i64, entries: &[u8]) -> Result<(u64, i64)> {
        // The row stays locked until the commit, so numbers become visible in order and a follower skips none.
        // The time is the database's, so that replicas' clocks need not agree.
        let sql = "WITH next AS (UPDATE journal_head SET seq = seq + 1 RETURNING seq) \
                   INSERT INTO journal (seq, time, entries) \
                   SELECT seq, (extract(epoch FROM clock_timestamp()) * 1000)::BIGINT, $1 FROM next RETURNING seq, time";
        let appended = journal.row(sql, &[entries.into()], |row| Ok((row.number(0)?, row.int(1)?)))?;
        appended.ok_or_else(|| StoreError::Damaged("journal_head is empty".into()))
    }

    fn size(&self, connection: &mut dyn Connection) -> Result<u64> {
        connection.number("SELECT pg_database_size(current_database())", &[])
    }

    fn scrub(&self, state: &mut dyn Connection, _: &mut dyn Connection) -> Result {
        // Rewriting a table locks it, which only the small ones can afford.
        ["VACUUM FULL people", "VACUUM FULL journal", "VACUUM sessions"]
            .into_iter()
            .try_for_each(|sql| state.batch(sql))
    }
}

struct Session {
    client: Client,
    statements: HashMap<String, Statement>,
}

impl Session {
    fn prepare(&mut self, sql: &str, params: &[Param]) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let kind = |param: &Param| match param {
            Param::Int(_) => Type::INT8,
            Param::Text(_) => Type::TEXT,
            Param::Bytes(_) => Type::BYTEA,
        };
        let statement = self.client.prepare_typed(sql, &params.iter().map(kind).collect::<Vec<_>>())?;
        if self.statements.len() >= MAX_STATEMENTS {
            self.statements.clear();
        }
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }
}

fn values<'a>(params: &'a [Param]) -> Vec<&'a (dyn ToSql + Sync)> {
    let value = |param: &'a Param| -> &'a (dyn ToSql + Sync) {
        match param {
            Param::Int(number) => number,
            Param::Text(text) => text,
            Param::Bytes(bytes) => bytes,
        }
    };
    params.iter().map(value).collect()
}

impl Row for postgres::Row {
    fn columns(&self) -> usize {
        self.len()
    }

    fn get(&self, column: usize) -> Result<Param<'_>> {
        Ok(match self.columns().get(column).map(|found| found.type_()) {
            Some(&Type::TEXT) => Param::Text(self.try_get(column)?),
            Some(&Type::BYTEA) => Param::Bytes(self.try_get(column)?),
            _ => Param::Int(self.try_get(column)?),
        })
    }
}

impl Connection for Session {
    fn batch(&mut self, sql: &str) -> Result {
        Ok(self.client.batch_execute(sql)?)
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result {
        let statement = self.prepare(sql, params)?;
        Ok(self.client.execute(&statement, &values(params)).map(drop)?)
    }

    fn query(&mut self, sql: &str, params: &[Param], each: &mut dyn FnMut(&dyn Row) -> Result<bool>) -> Result {
        let statement = self.prepare(sql, params)?;
        let mut rows = self.client.query_raw(&statement, values(params))?;
        // Read to the end in any case: only the end of the answer says that a statement has committed.
        let mut wanted = true;
        while let Some(row) = rows.next()? {
            wanted = wanted && each(&row)?;
        }
        Ok(())
    }

    fn begin(&mut self, kind: Transaction) -> Result {
        self.batch(match kind {
            Transaction::Snapshot => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Transaction::Exclusive => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('spawnmeter'), hashtext(current_schema()))"
            }
        })
    }

    fn reset(&mut self) -> bool {
        // After a failover the same address can be a read-only standby, so a connection is not given a second chance.
        false
    }
}
