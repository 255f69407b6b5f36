//! Which of the driver's errors pass by themselves, and which need the operator.

use std::error::Error as _;
use std::io;

use tokio_postgres::Error;
use tokio_postgres::error::SqlState;

use crate::store::StoreError;

const LASTING: [SqlState; 6] = [
    SqlState::INVALID_PASSWORD,
    SqlState::INVALID_AUTHORIZATION_SPECIFICATION,
    SqlState::INVALID_CATALOG_NAME,
    SqlState::INVALID_SCHEMA_NAME,
    SqlState::INSUFFICIENT_PRIVILEGE,
    SqlState::DUPLICATE_TABLE,
];

fn message(error: &Error) -> String {
    // The server's detail lines can quote rows, so only its message is kept.
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => format!("PostgreSQL: {}", refusal.message()),
        (None, Some(source)) => format!("PostgreSQL: {error}: {source}"),
        (None, None) => format!("PostgreSQL: {error}"),
    }
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        match error.code() {
            Some(code) if LASTING.contains(code) => Self::Refused(message(&error)),
            _ => Self::Unavailable(message(&error)),
        }
    }
}

/// A missing password, or a certificate that does not verify, is no outage.
pub fn of_connecting(error: Error) -> StoreError {
    let is_setting = error.as_db_error().is_none()
        && error.source().is_some_and(|source| {
            source.downcast_ref::<io::Error>().is_none_or(|fault| fault.kind() == io::ErrorKind::InvalidData)
        });
    if is_setting { StoreError::Refused(message(&error)) } else { error.into() }
}
