//! Submits the rows of the intake table as the API would, and writes back what became of each.

use anyhow::Result;
use sqlx::PgConnection;

use crate::ledger::Ledger;
use crate::ledger::admission::Submission;
use crate::model::Moment;
use crate::postgres::fleet::intake::{self, Row};
use crate::scanner::secrets;

const LONGEST_REFUSAL: usize = 1000;

/// Gives whether more rows may be waiting.
pub async fn submit(connection: &mut PgConnection, ledger: &Ledger, known_scanners: &[String]) -> Result<bool> {
    let rows = intake::unanswered(connection).await?;
    if rows.is_empty() {
        return Ok(false);
    }
    let (mut answers, mut ids, mut orders) = (Vec::new(), Vec::new(), Vec::new());
    for Row { id, identity, target, platform, lane, scanners } in rows {
        let submission = Submission { target, platform, lane, scanners: scanners.map(|list| vec![list]) };
        match submission.admit(ledger.config(), known_scanners) {
            Ok(order) => {
                ids.push(id);
                orders.push((identity, order));
            }
            Err(denial) => answers.push((id, Err(secrets::matcher().quote(&denial.to_string(), LONGEST_REFUSAL)))),
        }
    }
    for (id, outcome) in ids.into_iter().zip(ledger.submit_intake(orders, Moment::now()).await?) {
        answers.push((id, outcome.map_err(|refusal| refusal.to_string())));
    }
    intake::answer(connection, &answers).await?;
    Ok(answers.len() == intake::MOST_AT_ONCE)
}
