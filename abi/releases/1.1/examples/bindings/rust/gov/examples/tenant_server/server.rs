//! The server: one provider and one system prompt for all tenants, and a KV cache for each
//! conversation. The model is a stand-in. It stores each token at the start of that token's keys
//! and values, and its answer is the sum of all that it finds there.

use gov::{Batch, Budget, Claim, Completion, Destination, Device, Direction, PinnedBuffer};
use gov::{Placement, Provider, Reclaimer, Region, Result, Source, Status, Stream, Tag};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The `u32`s in one token's keys and values, of all layers: 128 KiB, so 16 tokens fill a page.
const TOKEN: usize = 32 * 2 * 8 * 128 / 2;
/// A cache reserves addresses for this many tokens. They cost nothing until it grows into them.
const CONTEXT: usize = 4096;

/// Caches with the numbers of their conversations, the least recently used first.
type Caches = VecDeque<(u32, Region<u32>)>;

/// A tenant's caches between two turns.
#[derive(Clone, Default)]
struct Parked(Arc<Mutex<Caches>>);

impl Parked {
    /// The reclaimer takes this lock, so no claim may be made under it.
    fn lock(&self) -> MutexGuard<'_, Caches> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self, conversation: u32) -> Option<Region<u32>> {
        let mut parked = self.lock();
        let position = parked.iter().position(|(id, _)| *id == conversation)?;
        parked.remove(position).map(|(_, cache)| cache)
    }

    /// Drops one cache, and says how many bytes that gave. gov asks again if it needs more.
    fn evict_oldest(&self) -> u64 {
        let oldest = self.lock().pop_front();
        let info = oldest.and_then(|(_, cache)| cache.describe().ok());
        info.map_or(0, |info| info.mapped_bytes - info.read_only_bytes)
    }
}

pub struct Tenant {
    pub budget: Budget,
    parked: Parked,
    _evictor: Reclaimer,
}

pub struct Server {
    pub provider: Provider,
    pinned: Provider,
    stream: Stream,
    prompt: Region<u32>,
    kv: Tag,
}

impl Server {
    /// The system prompt must be whole pages, since it is shared by the page.
    pub async fn start(device: Device, limit_bytes: u64, system_prompt: &[u32]) -> Result<Self> {
        let provider =
            Provider::options(device).name("server").limit_bytes(limit_bytes).create()?;
        let pinned = Provider::options(device).pinned().create()?;
        let stream = Stream::options(&provider).no_capture().create()?;

        // The prompt has a budget of its own, so no tenant pays for it.
        let prompts = provider.budget().child("prompts").create()?;
        let place = Placement::from(&stream).charged_to(&prompts).tagged(Tag::intern("prompt")?);
        let mut prompt = Region::new(place, system_prompt.len() * TOKEN)?;
        prompt.resize_async(system_prompt.len() * TOKEN, Claim::default()).await?;
        append(&pinned, &stream, &mut prompt, system_prompt).await?;
        Ok(Self { provider, pinned, stream, prompt, kv: Tag::intern("kv")? })
    }

    /// The tenant goes under the provider's budget, so that its idle conversations are evicted for
    /// the server's limit as well as for its own.
    pub fn add_tenant(&self, name: &str, limit_bytes: u64) -> Result<Tenant> {
        let budget = self.provider.budget().child(name).limit_bytes(limit_bytes).create()?;
        let parked = Parked::default();
        let to_evict = parked.clone();
        let _evictor = budget.add_reclaimer("parked", 0, move |_| to_evict.evict_oldest())?;
        Ok(Tenant { budget, parked, _evictor })
    }

    /// Begins a turn of a conversation that has had `history`. Dropping the future or the turn
    /// cancels it, and gives its memory back without waiting for the device.
    pub async fn begin<'a>(
        &'a self,
        tenant: &'a Tenant,
        conversation: u32,
        history: &[u32],
    ) -> Result<Turn<'a>> {
        let expected = self.prompt.len() + history.len() * TOKEN;
        let parked = tenant.parked.take(conversation).filter(|cache| cache.len() == expected);
        let was_cached = parked.is_some();
        let cache = match parked {
            Some(cache) => cache,
            None => self.prefill(tenant, history).await?,
        };
        Ok(Turn { server: self, tenant, conversation, tokens: history.to_vec(), cache, was_cached })
    }

    /// Builds a cache from nothing. It waits its turn for room, holding none meanwhile.
    async fn prefill(&self, tenant: &Tenant, tokens: &[u32]) -> Result<Region<u32>> {
        let place = Placement::from(&self.stream).charged_to(&tenant.budget).tagged(self.kv);
        let mut cache = Region::options(place)
            .prefix(&self.prompt, self.prompt.len())
            .create(CONTEXT * TOKEN)?;
        let patient = Claim::default().wait().timeout(Duration::from_secs(30));
        cache.resize_async(cache.len() + tokens.len() * TOKEN, patient).await?;
        append(&self.pinned, &self.stream, &mut cache, tokens).await?;
        Ok(cache)
    }
}

/// A conversation while it is being served. Its cache cannot be evicted.
pub struct Turn<'a> {
    server: &'a Server,
    tenant: &'a Tenant,
    conversation: u32,
    tokens: Vec<u32>,
    cache: Region<u32>,
    pub was_cached: bool,
}

impl Turn<'_> {
    /// Adds a token. The cache grows in place, and takes a page for every sixteenth.
    pub async fn push(mut self, token: u32) -> Result<Self> {
        let Server { pinned, stream, .. } = self.server;
        self.tokens.push(token);
        let at_once = Claim::default().timeout(Duration::ZERO);
        match self.cache.resize_async(self.cache.len() + TOKEN, at_once).await {
            Ok(()) => append(pinned, stream, &mut self.cache, &[token]).await?,
            // Turns that waited for room while they held some could all wait for each other. So
            // this one gives up its cache, and builds it again when there is room for all of it.
            Err(refusal) if refusal.status() == Status::OVER_BUDGET => {
                drop(self.cache);
                self.cache = self.server.prefill(self.tenant, &self.tokens).await?;
            }
            Err(other) => return Err(other),
        }
        Ok(self)
    }

    /// Reads the whole cache for the answer, and parks it for the conversation's next turn.
    pub async fn finish(self) -> Result<u32> {
        let on_host = Placement::from(&self.server.pinned).stream_ordered();
        let mut found = PinnedBuffer::zeroed_async(on_host, self.cache.len() / TOKEN).await?;
        download(&self.server.stream, &mut found, &self.cache)?.await?;
        self.tenant.parked.lock().push_back((self.conversation, self.cache));
        Ok(found.as_slice()?.iter().sum())
    }
}

/// Writes the last tokens of a cache that has grown to hold them.
async fn append(
    pinned: &Provider,
    stream: &Stream,
    cache: &mut Region<u32>,
    tokens: &[u32],
) -> Result<()> {
    let on_host = Placement::from(pinned).stream_ordered();
    let tokens = PinnedBuffer::from_slice_async(on_host, tokens).await?;
    upload(stream, cache, &tokens)?.await
}

fn upload(
    stream: &Stream,
    cache: &mut Region<u32>,
    from: &PinnedBuffer<u32>,
) -> Result<Completion> {
    let end = cache.len();
    let mut rest = Destination::from(cache).slice(end - from.len() * TOKEN..end)?;
    let mut batch = Batch::new(Direction::Upload);
    for index in 0..from.len() {
        let (slot, later) = rest.split_at(TOKEN)?;
        batch.range(slot.slice(0..1)?, Source::from(from).slice(index..index + 1)?)?;
        rest = later;
    }
    stream.transfer_async(&mut batch)
}

fn download(
    stream: &Stream,
    to: &mut PinnedBuffer<u32>,
    cache: &Region<u32>,
) -> Result<Completion> {
    let mut rest = Destination::from(to);
    let mut batch = Batch::new(Direction::Download);
    for start in (0..cache.len()).step_by(TOKEN) {
        let (word, later) = rest.split_at(1)?;
        batch.range(word, Source::from(cache).slice(start..start + 1)?)?;
        rest = later;
    }
    stream.transfer_async(&mut batch)
}
