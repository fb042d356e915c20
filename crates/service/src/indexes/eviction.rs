//! Chooses the indexes to drop.

use crate::limits::INDEX_IDLE;
use std::time::Duration;

/// An index that was used this recently is only dropped to free memory that the kernel cannot take back.
const IN_USE: Duration = Duration::from_secs(10);
/// A larger index would keep its next search waiting, so being idle is not reason enough to drop it.
const QUICK_TO_LOAD: usize = 128 << 20;

#[derive(Clone, Copy)]
pub struct Loaded {
    pub bytes: usize,
    pub heap_bytes: usize,
    pub idle: Duration,
}

/// Positions in `loaded`, least recently used first.
pub fn choose(loaded: &[Loaded], budget: usize) -> Vec<usize> {
    // One that can never fit is paged in and out by the kernel, and must not push all the others out.
    let cost = |index: &Loaded| if index.bytes > budget { index.heap_bytes } else { index.bytes };
    let mut total: usize = loaded.iter().map(cost).sum();
    let mut heap: usize = loaded.iter().map(|index| index.heap_bytes).sum();
    let mut order: Vec<_> = (0..loaded.len()).collect();
    order.sort_by_key(|&at| std::cmp::Reverse(loaded[at].idle));
    let latest = order.last().copied();
    order.retain(|&at| {
        let index = &loaded[at];
        let is_dropped = (index.idle > INDEX_IDLE && index.bytes <= QUICK_TO_LOAD)
            || (total > budget && index.idle > IN_USE && index.bytes <= budget)
            || (heap > budget && Some(at) != latest);
        if is_dropped {
            (total, heap) = (total - cost(index), heap - index.heap_bytes);
        }
        is_dropped
    });
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dropped(indexes: &[(usize, usize, u64)]) -> Vec<usize> {
        let loaded = |&(mib, heap_mib, idle): &(usize, usize, u64)| Loaded {
            bytes: mib << 20,
            heap_bytes: heap_mib << 20,
            idle: Duration::from_secs(idle),
        };
        choose(&indexes.iter().map(loaded).collect::<Vec<_>>(), 1000 << 20)
    }

    #[test]
    fn the_least_recently_used_go_until_the_rest_fit() {
        assert_eq!(dropped(&[(400, 0, 20), (400, 0, 60), (400, 0, 30), (400, 0, 0)]), [1, 2]);
    }

    #[test]
    fn mapped_indexes_in_use_stay_and_those_on_the_heap_do_not() {
        assert!(dropped(&[(600, 1, 1), (600, 1, 0)]).is_empty());
        assert_eq!(dropped(&[(600, 600, 1), (1200, 1200, 0)]), [0]);
    }

    #[test]
    fn an_index_over_the_budget_pushes_out_no_other() {
        assert!(dropped(&[(5000, 3, 60), (100, 3, 60)]).is_empty());
    }

    #[test]
    fn a_small_idle_index_goes_even_with_room_to_spare() {
        assert_eq!(dropped(&[(1, 1, 3600), (500, 1, 3600), (1, 1, 60)]), [0]);
    }
}
