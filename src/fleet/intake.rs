//! Submits the rows of the intake table as the API would, and writes back what became of each.

use anyhow::Result;
use sqlx::PgConnection;

use crate::ledger::Ledger;
use crate::ledger::admission::Submission;
use crate::model::Moment;
use crate::postgres::fleet::intake;
use crate::scanner::secrets;

const LONGEST_REFUSAL: usize = 1000;

/// Gives whether more rows may be waiting.
///
/// A row whose answer is lost in a crash is submitted again, which joins its job if that is still open.
pub async fn submit(connection: &mut PgConnection, ledger: &Ledger, known_scanners: &[String]) -> Result<bool> {
    let rows = intake::unanswered(connection).await?;
    if rows.is_empty() {
        return Ok(false);
    }
    let (mut answers, mut ids, mut orders) = (Vec::new(), Vec::new(), Vec::new());
    for (id, target, platform, lane, scanners) in rows {
        let submission = Submission { target, platform, lane, scanners: scanners.map(|list| vec![list]) };
        match submission.admit(ledger.config(), known_scanners) {
            Ok(order) => {
                ids.push(id);
                orders.push(order);
            }
            Err(denial) => answers.push((id, Err(secrets::matcher().quote(&denial.to_string(), LONGEST_REFUSAL)))),
        }
    }
    for (id, outcome) in ids.into_iter().zip(ledger.submit(&orders, Moment::now()).await?) {
        answers.push((id, outcome.map(|submitted| submitted.job.id).map_err(|refusal| refusal.to_string())));
    }
    intake::answer(connection, &answers).await?;
    Ok(answers.len() == intake::MOST_AT_ONCE)
}
