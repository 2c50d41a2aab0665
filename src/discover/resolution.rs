//! From a repository to the candidates that the selector chooses among, in short stages.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::{Discovery, Listing, Setback};
use crate::model::{Candidate, Digest, Layer, Moment, Platform, Repository, ScanError, Version};
use crate::policy::tag_order::Recency;

const MANIFESTS_IN_A_STAGE: usize = 32;

pub struct Resolution {
    listing: Listing,
    platform: Option<Platform>,
    most_candidates: usize,
    /// None until all tags are listed.
    unread: Option<Vec<Lead>>,
    candidates: BTreeMap<Digest, Candidate>,
    resolved: Resolved,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resolved {
    /// By digest.
    pub candidates: Vec<Candidate>,
    /// The tags that lead to no readable image for the platform, each with the reason.
    pub unusable: BTreeMap<String, String>,
    /// All that the repository has, whether or not they were looked at.
    pub tags: usize,
    /// How many distinct images its tags may stand for, by the list alone.
    pub images: usize,
    /// Why some tags are missing.
    pub cut_short: Option<String>,
}

/// Tags that are known to stand for one image.
struct Lead {
    version: Version,
    tags: Vec<String>,
    pushed: Option<Moment>,
}

impl Discovery {
    /// Asks nothing yet. Each candidate costs a pull, so of more images it takes the newest, the oldest and an even spread.
    pub fn resolve(&self, repository: Repository, platform: Option<Platform>, most_candidates: usize) -> Resolution {
        self.list(repository).resolve(platform, most_candidates)
    }
}

impl Listing {
    /// Goes on from the tags that are listed so far.
    pub fn resolve(self, platform: Option<Platform>, most_candidates: usize) -> Resolution {
        let (candidates, resolved) = Default::default();
        Resolution { listing: self, platform, most_candidates, unread: None, candidates, resolved }
    }
}

impl Resolution {
    /// One stage: a page of tags, or a few manifests at once. None means that more stages follow.
    ///
    /// After a setback it can be called again, and goes on where it was.
    pub async fn advance(&mut self, discovery: &Discovery) -> Result<Option<Resolved>, Setback> {
        match self.unread.take() {
            None => {
                self.listing.advance(discovery).await?;
                self.unread = self.listing.is_done().then(|| self.leads());
            }
            Some(mut unread) => {
                let outcome = self.read_some(discovery, &mut unread).await;
                self.unread = Some(unread);
                outcome?;
            }
        }
        let is_done = self.unread.as_ref().is_some_and(Vec::is_empty);
        Ok(is_done
            .then(|| Resolved { candidates: self.candidates.values().cloned().collect(), ..self.resolved.clone() }))
    }

    fn leads(&mut self) -> Vec<Lead> {
        let platform = self.platform.as_ref();
        let mut leads: BTreeMap<String, Lead> = BTreeMap::new();
        for (name, tag) in &self.listing.tags {
            if tag.lacks(platform) {
                self.resolved.unusable.insert(name.clone(), "it has no image for the platform".to_owned());
                continue;
            }
            let version = tag.image_for(platform).map_or_else(|| Version::Tag(name.clone()), Version::Digest);
            let lead = leads.entry(version.to_string()).or_insert(Lead { version, tags: Vec::new(), pushed: None });
            lead.tags.push(name.clone());
            lead.pushed = lead.pushed.max(tag.pushed);
        }
        let mut leads: Vec<_> = leads.into_values().collect();
        leads.sort_by_cached_key(|lead| Reverse(Recency::of(lead.pushed.unwrap_or_default(), &lead.tags)));
        (self.resolved.tags, self.resolved.images) = (self.listing.tags.len(), leads.len());
        self.resolved.cut_short = self.listing.cut_short.clone();
        spread(leads, self.most_candidates)
    }

    async fn read_some(&mut self, discovery: &Discovery, unread: &mut Vec<Lead>) -> Result<(), Setback> {
        let leads = unread.split_off(unread.len().saturating_sub(MANIFESTS_IN_A_STAGE));
        let outcomes = join_all(leads.iter().map(|lead| self.read(discovery, lead))).await;
        let mut setbacks = Vec::new();
        for (lead, outcome) in leads.into_iter().zip(outcomes) {
            match outcome {
                Ok(candidate) => self.add(candidate),
                Err(Setback::Gone(why)) => {
                    self.resolved.unusable.extend(lead.tags.into_iter().map(|tag| (tag, why.clone())))
                }
                Err(setback) => {
                    unread.push(lead);
                    setbacks.push(setback);
                }
            }
        }
        // It is a cooldown only if no request failed.
        setbacks.into_iter().min_by_key(|setback| matches!(setback, Setback::Cooldown { .. })).map_or(Ok(()), Err)
    }

    async fn read(&self, discovery: &Discovery, lead: &Lead) -> Result<Candidate, Setback> {
        let repository = &self.listing.repository;
        // A digest from the list is already the platform's own.
        let platform = self.platform.as_ref().filter(|_| matches!(lead.version, Version::Tag(_)));
        let request = || async {
            let opened = discovery.sources.open_version(repository, lead.version.clone(), platform).await?;
            let time = match lead.pushed {
                Some(pushed) => pushed,
                None => opened.created().await?.unwrap_or_default(),
            };
            let parts = opened.blobs.iter().map(|blob| &blob.part).filter(|part| part.position.is_some());
            let layers = parts.filter_map(|part| Some(Layer { digest: part.input.digest?, size: part.size })).collect();
            let digest = opened.digest.ok_or_else(|| ScanError::Target("it is no image".to_owned()))?;
            Ok(Candidate { digest, tags: lead.tags.clone(), time, layers })
        };
        match repository.host() {
            Some(host) => discovery.politely(host, request).await,
            None => Ok(request().await?),
        }
    }

    fn add(&mut self, mut candidate: Candidate) {
        if let Some(known) = self.candidates.remove(&candidate.digest) {
            candidate.time = candidate.time.max(known.time);
            candidate.tags.extend(known.tags);
            candidate.tags.sort();
        }
        self.candidates.insert(candidate.digest, candidate);
    }
}

/// The first, the last, and evenly spaced ones between them.
fn spread<T>(items: Vec<T>, most: usize) -> Vec<T> {
    if items.len() <= most {
        return items;
    }
    let last = items.len() - 1;
    let mut wanted = (0..most).map(|step| step * last / (most - 1).max(1)).peekable();
    items
        .into_iter()
        .enumerate()
        .filter(|(index, _)| wanted.next_if_eq(index).is_some())
        .map(|(_, item)| item)
        .collect()
}
