//! The pages.

use std::sync::Arc;

use axum::Router;

use super::Site;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
}
