//! Seeded choices.

use std::cell::RefCell;

pub struct Dice(RefCell<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Dice {
        Dice(fastrand::Rng::with_seed(seed).fork().into())
    }

    pub fn word(&self) -> u64 {
        self.0.borrow_mut().u64(..)
    }

    pub fn below(&self, end: u64) -> u64 {
        self.between(0, end - 1)
    }

    /// Both ends are included.
    pub fn between(&self, least: u64, most: u64) -> u64 {
        self.0.borrow_mut().u64(least..=most)
    }

    pub fn index(&self, length: usize) -> usize {
        self.below(length as u64) as usize
    }

    pub fn chance(&self, percent: u64) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.index(items.len())].clone()
    }

    pub fn among<T>(&self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        (!items.is_empty()).then(|| items.swap_remove(self.index(items.len())))
    }

    pub fn weighted<T: Clone>(&self, choices: &[(u64, T)]) -> T {
        let mut left = self.below(choices.iter().map(|choice| choice.0).sum());
        for (weight, choice) in choices {
            match left.checked_sub(*weight) {
                Some(rest) => left = rest,
                None => return choice.clone(),
            }
        }
        unreachable!("the roll is below the sum of the weights")
    }

    pub fn shuffled<T>(&self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        for index in 1..items.len() {
            items.swap(index, self.index(index + 1));
        }
        items
    }
}
