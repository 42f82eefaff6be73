//! A language-model server with tenants, on two tokio workers. `server.rs` is the server, and this
//! file has simulated clients. They show a shared prompt, growing KV caches, eviction, a refusal
//! and cancellation, and check every answer.
//!
//! Usage: tenant_server [host|cuda]

mod server;

use gov::Device;
use server::{Server, Tenant};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::timeout;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const MIB: u64 = 1 << 20;
/// Two pages.
const SYSTEM_PROMPT: [u32; 32] = [7; 32];

/// One turn of a conversation whose tokens count up from its number. It has had `tokens.start` of
/// them, and adds the rest. Gives whether its cache had been kept.
async fn chat(server: &Server, tenant: &Tenant, id: u32, tokens: Range<u32>) -> Outcome<bool> {
    let history: Vec<_> = (id..id + tokens.start).collect();
    let mut turn = server.begin(tenant, id, &history).await?;
    let was_cached = turn.was_cached;
    for position in tokens.clone() {
        turn = turn.push(id + position).await?;
    }
    let expected = SYSTEM_PROMPT.into_iter().chain(id..id + tokens.end).sum();
    match turn.finish().await? {
        answer if answer == expected => Ok(was_cached),
        answer => Err(format!("conversation {id} got {answer}, not {expected}").into()),
    }
}

async fn share_the_prompt(server: &Server, ann: &Tenant, bob: &Tenant) -> Outcome {
    chat(server, ann, 1, 0..20).await?;
    chat(server, bob, 1, 0..10).await?;
    for budget in server.provider.budget().children()? {
        println!("{} uses {} MiB", budget.name(), budget.stats()?.used_bytes / MIB);
    }
    println!("committed in all: {} MiB", server.provider.stats()?.committed_bytes / MIB);
    Ok(())
}

/// Ann has room for two conversations of this length, so her third evicts her first.
async fn evict(server: &Server, ann: &Tenant, bob: &Tenant) -> Outcome {
    chat(server, ann, 2, 0..20).await?;
    chat(server, ann, 3, 0..20).await?;
    println!("evicted from ann: {} MiB", ann.budget.counts()?.reclaimed_bytes / MIB);
    println!("ann's first was kept: {}", chat(server, ann, 1, 20..24).await?);
    println!("bob's first was kept: {}", chat(server, bob, 1, 10..14).await?);
    Ok(())
}

async fn refuse_and_cancel(server: &Server, ann: &Tenant, bob: &Tenant) -> Outcome {
    let refusal = server.begin(bob, 2, &[1; 100]).await.err().ok_or("100 tokens were served")?;
    let by = refusal.shortfall().and_then(|shortfall| shortfall.budget.as_deref());
    println!("100 tokens are refused by: {}", by.unwrap_or("the device"));

    // One long turn has all of Bob's room, so his next must wait. Ann's need not.
    let long_turn = server.begin(bob, 3, &[1; 64]).await?;
    let mut waiting = Box::pin(chat(server, bob, 4, 8..9));
    println!("bob waits: {}", timeout(Duration::from_millis(10), &mut waiting).await.is_err());
    chat(server, ann, 1, 24..28).await?;
    println!("waiting after ann was served: {}", bob.budget.stats()?.waiters);
    drop(waiting); // the client hangs up
    println!("waiting after the hang-up: {}", bob.budget.stats()?.waiters);
    drop(long_turn);
    println!("bob's cancelled turns hold: {} MiB", bob.budget.stats()?.used_bytes / MIB);
    Ok(())
}

/// Twelve clients want three times the room that their tenants have. Every third hangs up early.
async fn crowd(server: &Arc<Server>, tenants: &[Arc<Tenant>; 2]) -> Outcome {
    let mut clients = Vec::new();
    for id in 10..22 {
        let (server, tenant) = (Arc::clone(server), Arc::clone(&tenants[id as usize % 2]));
        let patience = Duration::from_millis(if id % 3 == 0 { 2 } else { 60_000 });
        clients.push(tokio::spawn(timeout(patience, async move {
            chat(&server, &tenant, id, 4..12).await?;
            chat(&server, &tenant, id, 12..20).await
        })));
    }
    let mut served = 0;
    for (id, client) in (10..).zip(clients) {
        if let Ok(outcome) = client.await? {
            outcome?;
            served += u32::from(id % 3 != 0);
        }
    }
    println!("patient clients served: {served}");
    for tenant in tenants {
        let peak = tenant.budget.stats()?.peak_used_bytes / MIB;
        println!("{}'s peak: {peak} MiB", tenant.budget.name());
    }
    Ok(())
}

async fn run(device: Device) -> Outcome {
    let server = Arc::new(Server::start(device, 24 * MIB, &SYSTEM_PROMPT).await?);
    let ann = Arc::new(server.add_tenant("ann", 8 * MIB)?);
    let bob = Arc::new(server.add_tenant("bob", 8 * MIB)?);
    share_the_prompt(&server, &ann, &bob).await?;
    evict(&server, &ann, &bob).await?;
    refuse_and_cancel(&server, &ann, &bob).await?;
    let tenants = [ann, bob];
    crowd(&server, &tenants).await?;
    // A real server would give this text to a request for /metrics.
    print!("{}", gov::metrics(&[], &[&server.provider])?);
    Ok(())
}

fn main() -> Outcome {
    let on_host = std::env::args().nth(1).is_some_and(|kind| kind == "host");
    let device = if on_host { Device::Host } else { Device::Cuda(0) };
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(2).enable_time().build()?.block_on(run(device))
}
