//! What each watched tag stood for when it was last queued.

use anyhow::Result;

use super::{Books, Ledger, Refusal};
use crate::model::{Digest, Lane, Moment, Order};
use crate::store::Reader;
use crate::store::tables::WATCHED;

const TAGS_PER_TRANSACTION: usize = 1000;

impl Ledger {
    /// Queues the orders whose tag is new or has moved, and gives their number.
    ///
    /// What a watch finds at its first look is old, and so goes into the last lane.
    pub async fn queue_news(&self, watch: Digest, seen: Vec<(Order, Option<Digest>)>, now: Moment) -> Result<usize> {
        let data = self.read()?;
        let is_first_look = data.get(WATCHED, &watch)?.is_none();
        let mut news = Vec::new();
        for (order, digest) in seen {
            match data.get(WATCHED, &order.artifact())? {
                None if is_first_look => news.push((Order { lane: Lane::Backfill, ..order }, digest)),
                Some(known) if known == digest || digest.is_none() => {}
                _ => news.push((order, digest)),
            }
        }
        drop(data);
        for batch in news.chunks(TAGS_PER_TRANSACTION).map(<[_]>::to_vec) {
            self.check_room()??;
            let refusal = self.change(now, |books| books.queue_news(batch)).await?;
            self.bell.ring();
            refusal?;
        }
        if is_first_look {
            self.change(now, move |books| books.data.put(WATCHED, &watch, &None)).await?;
        }
        Ok(news.len())
    }
}

impl Books<'_> {
    /// A tag counts as seen only together with its job, so one that is refused is news again at the next look.
    fn queue_news(&self, news: Vec<(Order, Option<Digest>)>) -> Result<Result<(), Refusal>> {
        for (order, digest) in news {
            let artifact = order.artifact();
            if let Err(refusal) = self.submit(order)? {
                return Ok(Err(refusal));
            }
            self.data.put(WATCHED, &artifact, &digest)?;
        }
        Ok(Ok(()))
    }
}
