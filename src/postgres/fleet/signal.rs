//! LISTEN, on a connection of its own.

use std::sync::Arc;
use std::time::Duration;

use sqlx::PgPool;
use sqlx::postgres::PgListener;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use crate::postgres::Database;

const PAUSE_AFTER_A_FAULT: Duration = Duration::from_millis(500);

/// It carries nothing, and is lost while the connection is down, so whoever waits for it also polls.
pub struct Signal {
    raised: Arc<Notify>,
    listening: AbortHandle,
}

impl Signal {
    /// A job was handed out.
    pub fn for_workers(database: &Database) -> Self {
        Self::on(database, "tidewaiter_workers")
    }

    /// A lease ended, a worker came, went or made room, or the intake table has a new row.
    pub fn for_the_home_box(database: &Database) -> Self {
        Self::on(database, "tidewaiter_home")
    }

    fn on(database: &Database, channel: &'static str) -> Self {
        let (pool, raised) = (database.pool(1), Arc::<Notify>::default());
        let to_raise = raised.clone();
        let listening = tokio::spawn(async move {
            // Polling meets the same fault, and reports it.
            while listen(&pool, channel, &to_raise).await.is_err() {
                tokio::time::sleep(PAUSE_AFTER_A_FAULT).await;
            }
        });
        Self { raised, listening: listening.abort_handle() }
    }

    /// Returns at once if it was raised since the last call.
    pub async fn raised(&self) {
        self.raised.notified().await;
    }
}

/// Each new subscription raises the signal too, which makes up for all that was missed before it.
async fn listen(pool: &PgPool, channel: &str, raised: &Notify) -> sqlx::Result<()> {
    let mut listener = PgListener::connect_with(pool).await?;
    listener.listen(channel).await?;
    loop {
        raised.notify_one();
        listener.try_recv().await?;
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        self.listening.abort();
    }
}
