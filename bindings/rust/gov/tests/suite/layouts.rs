//! Static layout.

use crate::support::*;
use gov::{Layout, LayoutItem, LayoutOptions, Status};

#[test]
fn items_share_bytes_only_if_they_are_never_live_at_once() -> Outcome {
    let items = [0, 1, 2].map(|begin| LayoutItem { bytes: 64, align: 64, begin, end: begin + 2 });
    let layout = Layout::compute(&items, LayoutOptions::default().effort(1000).timeout(PATIENCE))?;
    assert_eq!((layout.arena_bytes, layout.lower_bound_bytes), (128, 128));
    let [first, second, third] = layout.offsets[..] else { panic!("{layout:?}") };
    assert_eq!((first, first.abs_diff(second)), (third, 64));
    Ok(())
}

#[test]
fn no_items_need_no_bytes_and_a_bad_one_is_refused() -> Outcome {
    assert_eq!(Layout::compute(&[], LayoutOptions::default())?.arena_bytes, 0);
    let bad = [LayoutItem { bytes: 8, align: 3, begin: 0, end: 1 }];
    refused(Layout::compute(&bad, LayoutOptions::default()), Status::INVALID_ARGUMENT, "align");
    Ok(())
}
