//! The pages: rendered on the server from `templates/`, and compiled into the binary with their style and script.

mod chart;
mod fleet;
mod format;
mod link;
mod meter;
mod period;
mod session;
mod sessions;
mod setup;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{any, get};

use super::{Error, Site};
use format::Clock;

pub fn routes() -> Router<Arc<Site>> {
    let file = |media_type: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, media_type)], text));
    Router::new()
        .route("/", get(fleet::page))
        .route("/sessions", get(sessions::page))
        .route("/sessions/{id}", get(session::page))
        .route("/setup", get(setup::page))
        .route("/assets/style.css", file("text/css; charset=utf-8", include_str!("assets/style.css")))
        .route("/assets/live.js", file("text/javascript; charset=utf-8", include_str!("assets/live.js")))
        .route("/assets/icon.svg", file("image/svg+xml", include_str!("assets/icon.svg")))
        .route("/{*elsewhere}", any(elsewhere))
}

/// What surrounds every page.
struct Frame {
    notice: Option<&'static str>,
    /// The path of the navigation entry that the page is under.
    section: &'static str,
    /// How often the page fetches itself again, if it is live.
    refresh_seconds: Option<u32>,
    clock: Clock,
}

impl Frame {
    const SECTIONS: [(&str, &str); 3] = [("/", "Fleet"), ("/sessions", "Sessions"), ("/setup", "Set-up")];

    fn new(site: &Site, section: &'static str, refresh_seconds: Option<u32>) -> Self {
        let clock = Clock::new(&site.engine.store().settings().time_zone);
        Self { notice: site.notice, section, refresh_seconds, clock }
    }
}

type Rendered = Result<Html<String>, Error>;

fn render(page: &impl Template) -> Rendered {
    page.render().map(Html).map_err(|error| Error::Unavailable(error.to_string()))
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'e> {
    frame: Frame,
    error: &'e Error,
}

/// An error keeps the status and headers that the API would give it.
fn answer(site: &Site, page: Rendered) -> Response {
    let error = match page {
        Ok(html) => return html.into_response(),
        Err(error) => error,
    };
    let page = render(&ErrorPage { frame: Frame::new(site, "", None), error: &error });
    let (mut head, _) = error.into_response().into_parts();
    head.headers.remove(CONTENT_TYPE);
    head.headers.remove(CONTENT_LENGTH);
    (head.status, head.headers, page).into_response()
}

async fn elsewhere(State(site): State<Arc<Site>>, headers: HeaderMap) -> Response {
    let error = Error::NotFound("no such path");
    match headers.get(ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/html")) {
        true => answer(&site, Err(error)),
        false => error.into_response(),
    }
}
