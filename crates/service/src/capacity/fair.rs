//! A semaphore that tenants share. The tenant that holds least goes next, and something is always kept back
//! for a tenant that holds little, so a flood from one only lengthens its own queue.

use parking_lot::Mutex;
use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::oneshot;

/// How long after another tenant's request a busy tenant leaves a core free.
const CONTESTED: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Fair(Arc<Mutex<State>>);

#[derive(Clone, Copy)]
enum Rule {
    /// A tenant that is alone gets `alone` turns at once.
    Cores {
        cores: usize,
        alone: usize,
    },
    Room {
        capacity: usize,
        reserve: usize,
    },
}

struct State {
    rule: Rule,
    used: usize,
    shares: HashMap<Arc<str>, Share>,
    /// Counts the grants, to take tenants that hold the same in turn.
    grants: u64,
    last_asker: Arc<str>,
    asker_changed: Option<Instant>,
}

#[derive(Default)]
struct Share {
    held: usize,
    last_grant: u64,
    waiting: VecDeque<(usize, oneshot::Sender<Permit>)>,
}

/// Gives back what it holds when it is dropped.
pub struct Permit {
    pool: Fair,
    tenant: Arc<str>,
    amount: usize,
}

impl State {
    fn is_contested(&self) -> bool {
        self.asker_changed.is_some_and(|at| at.elapsed() < CONTESTED)
    }

    /// A request that `is_behind` another's can only use the reserve.
    fn admits(&self, held: usize, amount: usize, is_behind: bool) -> bool {
        match self.rule {
            Rule::Cores { cores, alone } => match held {
                0 => self.used < alone + cores,
                _ if self.is_contested() => self.used < cores && held + 1 < cores,
                _ => self.used < alone,
            },
            Rule::Room { capacity, reserve } => {
                let limit = if held == 0 { capacity + reserve / 2 } else { capacity };
                // Nobody takes more than half of what is left, so the reserve outlasts several floods.
                let is_modest = held + amount <= reserve.min(capacity + reserve - self.used) / 2;
                is_modest || (!is_behind && self.used + amount <= limit)
            }
        }
    }

    fn grant(&mut self, tenant: &Arc<str>, amount: usize) {
        (self.used, self.grants) = (self.used + amount, self.grants + 1);
        let share = self.shares.entry(tenant.clone()).or_default();
        (share.held, share.last_grant) = (share.held + amount, self.grants);
    }

    fn next_waiter(&mut self) -> Option<(Arc<str>, usize, oneshot::Sender<Permit>)> {
        self.shares.retain(|_, share| {
            while share.waiting.pop_front_if(|(_, waiter)| waiter.is_closed()).is_some() {}
            share.held > 0 || !share.waiting.is_empty()
        });
        let mut queues: Vec<_> = self.shares.iter().filter(|(_, share)| !share.waiting.is_empty()).collect();
        queues.sort_by_key(|(_, share)| (share.held, share.last_grant));
        let admitted = |(rank, (_, share)): &(usize, (_, &Share))| {
            self.admits(share.held, share.waiting[0].0, *rank > 0)
        };
        let tenant = queues.into_iter().enumerate().find(admitted)?.1.0.clone();
        let (amount, waiter) = self.shares.get_mut(&tenant)?.waiting.pop_front()?;
        self.grant(&tenant, amount);
        Some((tenant, amount, waiter))
    }
}

impl Fair {
    /// Turns on a core. A tenant with none starts at once, and the kernel shares the cores out.
    pub fn cores(cores: usize) -> Self {
        Self::new(Rule::Cores { cores, alone: cores })
    }

    /// For work so short that a core would idle for much of the time between one turn and the next.
    pub fn short_turns(cores: usize) -> Self {
        Self::new(Rule::Cores { cores, alone: 2 * cores })
    }

    /// Anybody can fill `capacity`. `reserve` comes on top, for tenants that hold little.
    pub fn room(capacity: usize, reserve: usize) -> Self {
        Self::new(Rule::Room { capacity, reserve })
    }

    fn new(rule: Rule) -> Self {
        let (shares, last_asker) = (HashMap::new(), "".into());
        Self(Arc::new(State { rule, used: 0, shares, grants: 0, last_asker, asker_changed: None }.into()))
    }

    /// The most that one permit holds. A request for more gets this much.
    pub fn capacity(&self) -> usize {
        let (Rule::Cores { cores: capacity, .. } | Rule::Room { capacity, .. }) = self.0.lock().rule;
        capacity
    }

    /// Whether several tenants have asked of late.
    pub fn is_contested(&self) -> bool {
        self.0.lock().is_contested()
    }

    /// A permit that holds nothing yet.
    pub fn empty(&self, tenant: &str) -> Permit {
        Permit { pool: self.clone(), tenant: tenant.into(), amount: 0 }
    }

    pub async fn turn(&self, tenant: &str) -> Permit {
        self.acquire(tenant, 1).await
    }

    pub async fn acquire(&self, tenant: &str, amount: usize) -> Permit {
        self.empty(tenant).exchange(amount).await
    }

    fn dispatch(&self) {
        loop {
            // The lock is released before the send, which drops the permit if the waiter has just left.
            let Some((tenant, amount, waiter)) = self.0.lock().next_waiter() else { return };
            waiter.send(Permit { pool: self.clone(), tenant, amount }).ok();
        }
    }
}

impl Permit {
    /// Gives back what it holds, and waits for `amount`. Work that held something has waited once, and so goes
    /// to the front of its tenant's queue.
    pub async fn exchange(self, amount: usize) -> Permit {
        // A waiter that gives up may have been holding others back.
        let _dispatch_on_drop = Permit { pool: self.pool.clone(), tenant: self.tenant.clone(), amount: 0 };
        let (amount, (waiter, granted)) = (amount.min(self.pool.capacity()), oneshot::channel());
        {
            let mut state = self.pool.0.lock();
            if state.last_asker != self.tenant {
                state.asker_changed = (state.grants > 0).then(Instant::now);
                state.last_asker = self.tenant.clone();
            }
            let waiting = &mut state.shares.entry(self.tenant.clone()).or_default().waiting;
            waiting.insert(if self.amount > 0 { 0 } else { waiting.len() }, (amount, waiter));
        }
        drop(self);
        granted.await.expect("a waiter is only dropped once it has given up")
    }

    /// Whether it holds at least `amount` now. It never waits, since two that waited could wait for each other.
    pub fn try_hold(&mut self, amount: usize) -> bool {
        let more = amount.min(self.pool.capacity()).saturating_sub(self.amount);
        if more == 0 {
            return true;
        }
        let mut state = self.pool.0.lock();
        let held = state.shares.get(&self.tenant).map_or(0, |share| share.held);
        // Work that has begun may grow past those who wait: its end is what makes room for them.
        let is_behind = self.amount == 0 && state.shares.values().any(|share| !share.waiting.is_empty());
        let is_admitted = state.admits(held, more, is_behind);
        if is_admitted {
            state.grant(&self.tenant, more);
            self.amount += more;
        }
        is_admitted
    }

    pub fn amount(&self) -> usize {
        self.amount
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        {
            let mut state = self.pool.0.lock();
            state.used -= self.amount;
            state.shares.entry(self.tenant.clone()).or_default().held -= self.amount;
        }
        self.pool.dispatch();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    fn take(pool: &Fair, tenant: &str, amount: usize) -> Option<Permit> {
        let mut permit = pool.empty(tenant);
        permit.try_hold(amount).then_some(permit)
    }

    #[test]
    fn floods_fill_the_capacity_and_leave_room_for_a_modest_tenant() {
        let pool = Fair::room(100, 40);
        let flood = |tenant| std::iter::from_fn(|| take(&pool, tenant, 1)).collect::<Vec<_>>();
        let floods = ["a", "b", "c", "d"].map(flood);
        assert_eq!(floods[0].len(), 100);
        assert!(take(&pool, "quiet", 2).is_some());
        drop(floods);
        let state = pool.0.lock();
        assert_eq!((state.used, state.shares.len()), (0, 0));
    }

    #[test]
    fn a_newcomer_goes_before_a_long_queue() {
        let pool = Fair::room(1, 0);
        let running = pool.turn("busy").now_or_never().unwrap();
        let (mut queued, mut newcomer) = (Box::pin(pool.turn("busy")), Box::pin(pool.turn("quiet")));
        assert!(queued.as_mut().now_or_never().is_none() && newcomer.as_mut().now_or_never().is_none());
        drop(running);
        assert!(queued.as_mut().now_or_never().is_none());
        assert!(newcomer.now_or_never().is_some());
        assert!(queued.now_or_never().is_some());
    }

    #[test]
    fn a_large_request_is_not_overtaken_and_holds_nobody_back_once_it_gives_up() {
        let pool = Fair::room(10, 0);
        let _running = take(&pool, "a", 4);
        let (mut large, mut small) = (Box::pin(pool.acquire("b", 99)), Box::pin(pool.acquire("a", 1)));
        assert!(large.as_mut().now_or_never().is_none() && small.as_mut().now_or_never().is_none());
        assert!(take(&pool, "c", 1).is_none());
        drop(large);
        assert!(small.now_or_never().is_some());
    }

    #[test]
    fn work_that_has_begun_grows_before_the_work_that_waits() {
        let pool = Fair::room(10, 0);
        let (mut begun, other) = (take(&pool, "a", 4).unwrap(), take(&pool, "a", 4));
        let mut waiting = Box::pin(pool.acquire("a", 4));
        assert!(waiting.as_mut().now_or_never().is_none());
        assert!(begun.try_hold(6) && !begun.try_hold(8));
        let mut grown = Box::pin(begun.exchange(8));
        assert!(grown.as_mut().now_or_never().is_none() && waiting.as_mut().now_or_never().is_none());
        drop(other);
        assert!(waiting.as_mut().now_or_never().is_none());
        assert_eq!(grown.now_or_never().unwrap().amount(), 8);
    }

    #[test]
    fn a_tenant_alone_has_every_core_and_another_still_starts_at_once() {
        let pool = Fair::cores(2);
        let turn = |tenant| pool.turn(tenant).now_or_never();
        let running = [turn("busy"), turn("busy")];
        assert!(running.iter().all(Option::is_some) && turn("busy").is_none());
        assert!(turn("quiet").is_some());
    }
}
