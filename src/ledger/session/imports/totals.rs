//! Shares the client's own totals out over imported requests.
//!
//! An import sends each total whole. What it holds beyond the requests is worked out here, because the requests can
//! come from several imports: a stream today, and the transcript tomorrow.

use crate::facts::{Amounts, Costing, Measure, Millis, Request};

pub type Dated = (Millis, Request);

/// Divides `cost` in proportion to the weights, to the last nano-dollar.
pub fn divide(mut cost: u64, requests: &mut [&mut Request], weight: impl Fn(&Request) -> u64) {
    let mut whole: u128 = requests.iter().map(|request| u128::from(weight(request))).sum();
    for request in requests {
        let part = u128::from(weight(request));
        let Some(share) = (u128::from(cost) * part).checked_div(whole).filter(|_| part > 0) else { continue };
        (request.amounts[Measure::Cost], request.costing) = (share as u64, Costing::Estimated);
        (cost, whole) = (cost - share as u64, whole - part);
    }
}

/// For a model that has no price: what its tokens would cost if they were related as those of most models are.
fn usual_weight(request: &Request) -> u64 {
    Measure::TOKENS.into_iter().zip([20, 100, 2, 25]).map(|(measure, weight)| request.amounts[measure] * weight).sum()
}

fn tokens_of(mut amounts: Amounts) -> Amounts {
    amounts[Measure::Cost] = 0;
    amounts
}

/// Takes one model's requests and totals, each in order of time, and returns what the totals hold beyond the requests.
pub fn share_out(mut requests: &mut [&mut Dated], mut totals: Vec<Dated>) -> Vec<Dated> {
    let mut sums = vec![Amounts::ZERO];
    for (_, request) in requests.iter().map(|dated| &**dated) {
        sums.push(sums[sums.len() - 1] + tokens_of(request.amounts));
    }
    let mut remainders = Vec::new();
    while let Some((at, mut total)) = totals.pop() {
        let place = |at| requests.partition_point(|dated| dated.0 <= at);
        let end = place(at);
        let beyond = |start: usize| {
            let covered = sums[end] - sums[start];
            (covered - total.amounts).is_zero().then(|| total.amounts - covered)
        };
        // A total runs from the session's start, unless the client began again at zero when it was resumed. One that
        // would then hold most of an earlier total as well fits neither way, and the prices stand.
        let resumed = || {
            totals.iter().enumerate().find_map(|(index, (at, earlier))| {
                let start = place(*at);
                let rest = beyond(start).filter(|rest| start < end && rest.prompt() < earlier.amounts.prompt() / 2)?;
                Some((index + 1, start, rest))
            })
        };
        let Some((earlier, start, rest)) = beyond(0).map(|rest| (0, 0, rest)).or_else(resumed) else { continue };
        totals.truncate(earlier);

        let (before, covered) = std::mem::take(&mut requests)[..end].split_at_mut(start);
        requests = before;
        let mut covered: Vec<_> = covered.iter_mut().map(|dated| &mut dated.1).collect();
        let (cost, has_rest) = (total.amounts.cost(), rest.tokens() > 0);
        let estimate = covered.iter().map(|request| request.amounts).sum::<Amounts>().cost();
        total.amounts = tokens_of(rest);
        if total.costing == Costing::Unknown {
            // The client had no price either.
        } else if estimate == 0 || covered.iter().any(|request| request.costing == Costing::Unknown) {
            covered.push(&mut total);
            divide(cost, &mut covered, usual_weight);
        } else if has_rest && estimate < cost {
            total.amounts[Measure::Cost] = cost - estimate;
        } else {
            divide(cost, &mut covered, |request| request.amounts.cost());
        }
        remainders.extend(has_rest.then_some((at, total)));
    }
    remainders
}
