use std::sync::Arc;

use smallvec::SmallVec;

use crate::compact_map::CompactMap;
use crate::targets::{Edit, QueueKey, Target, Targets};

/// Short words lie inside their map entry, which saves a cache miss for each comparison.
pub(crate) type Word = SmallVec<[u8; 16]>;

/// One step of a pattern.
#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Word(&'a [u8]),
    AnyWord,
    AnyWords,
}

/// A node of a persistent trie of patterns. Its depth is bounded by the length of a routing key, or by
/// the limit on a headers binding's conditions.
#[derive(Clone)]
pub(crate) struct Node<Q> {
    pub words: CompactMap<Word, Arc<Self>>,
    pub any_word: Option<Arc<Self>>,
    pub any_words: Option<Arc<Self>>,
    pub targets: Targets<Q>,
    /// The patterns that end here or below.
    patterns: usize,
}

impl<Q: QueueKey> Node<Q> {
    pub fn new() -> Self {
        Self {
            words: CompactMap::Empty,
            any_word: None,
            any_words: None,
            targets: Targets::new(),
            patterns: 0,
        }
    }

    /// A removal must undo an earlier addition.
    pub fn edit<'a>(&mut self, edit: Edit, pattern: impl IntoIterator<Item = Step<'a>>, target: &Target<Q>) {
        let mut node = self;
        for step in pattern {
            if edit == Edit::Remove && node.child(step).is_none_or(|child| child.patterns == 1) {
                return node.cut(step);
            }
            node = node.child_mut(step);
            match edit {
                Edit::Add => node.patterns += 1,
                Edit::Remove => node.patterns -= 1,
            }
        }
        node.targets.edit(edit, target);
    }

    #[inline]
    pub fn child(&self, step: Step<'_>) -> Option<&Self> {
        match step {
            Step::Word(word) => self.words.get(word).map(Arc::as_ref),
            Step::AnyWord => self.any_word.as_deref(),
            Step::AnyWords => self.any_words.as_deref(),
        }
    }

    fn child_mut(&mut self, step: Step<'_>) -> &mut Self {
        let empty = || Arc::new(Self::new());
        Arc::make_mut(match step {
            Step::Word(word) => self.words.get_or_insert_with(Word::from_slice(word), empty),
            Step::AnyWord => self.any_word.get_or_insert_with(empty),
            Step::AnyWords => self.any_words.get_or_insert_with(empty),
        })
    }

    fn cut(&mut self, step: Step<'_>) {
        match step {
            Step::Word(word) => self.words.remove(word),
            Step::AnyWord => self.any_word = None,
            Step::AnyWords => self.any_words = None,
        }
    }
}
