//! Where the signals go, taken together, and who gets the token.

use hyper::header::AUTHORIZATION;

use super::destination::{OTLP, absolute, origin};
use super::{BETA_ENDPOINT, BETA_TRACING, Destination, InForce, Remark};
use crate::otlp::Signal;

/// Takes out the destinations that beta tracing replaces.
pub(super) fn examine(settings: &InForce, destinations: &mut Vec<Destination>) -> impl Iterator<Item = Remark> + use<> {
    [diversion(settings, destinations), split(settings, destinations)].into_iter().flatten()
}

fn diversion(settings: &InForce, destinations: &mut Vec<Destination>) -> Option<Remark> {
    let endpoint = absolute(settings.get(BETA_ENDPOINT).filter(|_| settings.is_on(BETA_TRACING))?).ok();
    let is_the_collector = destinations.iter().any(|destination| {
        destination.signal == Signal::Logs && endpoint.as_ref().map(origin) == Some(origin(&destination.url))
    });
    destinations.retain(|destination| destination.signal == Signal::Metrics);
    let (name, remedy) = (settings.cite(BETA_ENDPOINT), format!("Remove it, or {}.", settings.cite(BETA_TRACING)));
    Some(match is_the_collector {
        true => {
            Remark::warning(format!("{name} takes the events to the collector by a way that is not checked."), &remedy)
        }
        false => Remark::fault(format!("{name} takes the events elsewhere, so there is no tree."), &remedy),
    })
}

fn split(settings: &InForce, destinations: &[Destination]) -> Option<Remark> {
    let sharing = destinations.iter().filter(|destination| destination.shares_token);
    if let Some([one, other]) = two_origins(sharing) {
        let text = format!(
            "The {AUTHORIZATION} header in {} goes to both {one} and {other}.",
            settings.cite(&format!("{OTLP}HEADERS"))
        );
        let remedy = format!("Send all signals to one relay, or give each its own headers, as in {OTLP}LOGS_HEADERS.");
        return Some(Remark::fault(text, &remedy));
    }
    let remedy = "Make sure that the metrics and the events both reach spawnmeter, directly or through a relay.";
    two_origins(destinations.iter()).map(|_| Remark::warning("The signals go to different addresses.", remedy))
}

fn two_origins<'d>(destinations: impl Iterator<Item = &'d Destination>) -> Option<[String; 2]> {
    let mut origins = destinations.map(|destination| origin(&destination.url));
    let first = origins.next()?;
    let other = origins.find(|other| *other != first)?;
    Some([first, other])
}
