//! Topic matching. The trie is run as an automaton, one word at a time with no backtracking, so a
//! key costs at most its words times the nodes that it reaches, however many `#` there are.

use std::{mem, ptr};

use smallvec::SmallVec;

use crate::targets::{Matches, QueueKey};
use crate::trie::{Node, Step};

type Nodes<'a, Q> = SmallVec<[&'a Node<Q>; 32]>;

pub(crate) fn pattern(binding_key: &[u8]) -> impl Iterator<Item = Step<'_>> {
    words(binding_key).map(|word| match word {
        b"*" => Step::AnyWord,
        b"#" => Step::AnyWords,
        word => Step::Word(word),
    })
}

/// The empty key has no words, while `.` has two empty ones.
fn words(key: &[u8]) -> impl Iterator<Item = &[u8]> {
    key.split(|&byte| byte == b'.').skip(usize::from(key.is_empty()))
}

pub(crate) fn route<Q: QueueKey>(root: &Node<Q>, key: &[u8], matches: &mut Matches<Q>) {
    // A `#` node can absorb any word, so once reached it stays in `absorbing`. Any other node has one
    // way in, and so is never in `current` twice.
    let (mut first, mut second, mut absorbing) = (Nodes::new(), Nodes::new(), Nodes::new());
    let (mut current, mut next) = (&mut first, &mut second);
    enter(root, current, &mut absorbing);
    for word in words(key) {
        let absorbing_before = absorbing.len();
        for index in 0..current.len() + absorbing_before {
            let node = current.get(index).copied().unwrap_or_else(|| absorbing[index - current.len()]);
            if let Some(child) = node.child(Step::Word(word)) {
                enter(child, next, &mut absorbing);
            }
            if let Some(child) = node.child(Step::AnyWord) {
                enter(child, next, &mut absorbing);
            }
        }
        current.clear();
        mem::swap(&mut current, &mut next);
    }
    current.iter().chain(&absorbing).for_each(|node| node.targets.add_to(matches));
}

/// Reaching a node also reaches each `#` that follows it, since `#` matches zero words.
#[inline]
fn enter<'a, Q: QueueKey>(mut node: &'a Node<Q>, reached: &mut Nodes<'a, Q>, absorbing: &mut Nodes<'a, Q>) {
    reached.push(node);
    while let Some(child) = node.child(Step::AnyWords) {
        if absorbing.iter().any(|&known| ptr::eq(known, child)) {
            break;
        }
        absorbing.push(child);
        node = child;
    }
}
