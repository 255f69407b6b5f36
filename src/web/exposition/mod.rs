//! `/metrics`, in Prometheus's text format.

mod counters;
mod gauges;
mod text;

use std::io::Write;
use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use axum::response::{IntoResponse, Response};
use prometheus::TextEncoder;

use super::{Error, Site};
use crate::facts::Millis;
use text::Text;

/// Prometheus and its peers send this; `curl` does not, and always sees current totals.
const SCRAPER: &str = "x-prometheus-scrape-timeout-seconds";

/// Replicas give the same answer here, so that one load-balanced address can be scraped. A lone collector adds its own metrics.
pub async fn fleet(State(site): State<Arc<Site>>, headers: HeaderMap) -> Result<Response, Error> {
    let hold =
        headers.contains_key(SCRAPER).then(|| site.new_series_hold.as_millis().try_into().unwrap_or(Millis::MAX));
    let engine = site.engine.clone();
    let read = engine.read(move |reading| {
        let mut text = Text::default();
        let census = reading.ledger(|ledger| {
            counters::write(&mut text, ledger, hold.unwrap_or(0));
            ledger.census(&site.limits, site.max_gauge_sessions)
        })?;
        gauges::write(&mut text, &census, &site);
        let mut body = text.finish();
        if !reading.store().is_shared() {
            add_own_metrics(&site, &mut body);
        }
        Ok(answer(body, &headers))
    });
    Ok(read.await?)
}

/// This process's own metrics. It needs neither the journal nor the ledger, so it answers during an outage.
pub async fn replica(State(site): State<Arc<Site>>, headers: HeaderMap) -> Response {
    let mut body = String::new();
    add_own_metrics(&site, &mut body);
    answer(body, &headers)
}

fn add_own_metrics(site: &Site, body: &mut String) {
    if let Err(error) = TextEncoder::new().encode_utf8(&site.engine.stats.gather(), body) {
        tracing::error!("the collector's own metrics could not be written: {error}");
    }
}

fn answer(body: String, request: &HeaderMap) -> Response {
    let headers = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8"), (VARY, "Accept-Encoding")];
    let mut codings =
        request.get_all(ACCEPT_ENCODING).iter().flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let accepts_gzip = codings.any(|coding| match coding.split_once(';') {
        Some((name, weight)) => {
            name.trim() == "gzip" && weight.trim().strip_prefix("q=").and_then(|q| q.parse().ok()) != Some(0.0)
        }
        None => coding.trim() == "gzip",
    });
    let zipper = accepts_gzip.then(|| flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    match zipper.and_then(|mut zipper| zipper.write_all(body.as_bytes()).and_then(|()| zipper.finish()).ok()) {
        Some(zipped) => (headers, [(CONTENT_ENCODING, "gzip")], zipped).into_response(),
        None => (headers, body).into_response(),
    }
}
