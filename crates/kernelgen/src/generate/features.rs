//! Swarm testing: each seed uses only some features. Many optimisations give up when they meet one,
//! so a kernel that had them all would test few.

use super::Dice;
use crate::device::Abilities;

#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    Vectors,
    SmallIntegers,
    Longs,
    Halves,
    Floats,
    Doubles,
    Builtins,
    Structs,
    Unions,
    Arrays,
    ConstantMemory,
    LocalMemory,
    Pointers,
    GenericPointers,
    IntegerPointers,
    Svm,
    SystemSvm,
    /// The host hands over pointers inside struct arguments,
    PointersInArguments,
    /// or inside structs in buffers,
    PointersInBuffers,
    /// or gives each work-item a record that points to its own element.
    Links,
    /// Allocations may be no arguments themselves.
    HiddenAllocations,
    /// Pointers lead into the middle of an allocation, or have another type than its elements.
    DisplacedPointers,
    Aliases,
    Restrict,
    /// Work-items share a vector, with one component each.
    SharedVectors,
    Guards,
    Swaps,
    Loops,
    Exits,
    Switches,
    Gotos,
    Helpers,
    Atomics,
    /// The kernel can tell work-groups apart.
    Groups,
    Barriers,
    WorkGroupFunctions,
    SubGroups,
    Offsets,
    PartialGroups,
    SecondLaunch,
}

pub struct Features(Vec<Feature>);

impl Features {
    pub fn choose(dice: &Dice, abilities: &Abilities) -> Features {
        use Feature::*;
        let mut chosen = Vec::new();
        // Rolls first, so that what a device lacks does not change the other choices.
        let mut roll = |feature, percent, is_possible: bool| {
            let is_chosen = dice.chance(percent) && is_possible;
            chosen.extend(is_chosen.then_some(feature));
            is_chosen
        };
        for (feature, percent) in [
            (SmallIntegers, 30),
            (Longs, 35),
            (Floats, 25),
            (Builtins, 35),
            (Structs, 25),
            (Unions, 12),
            (Arrays, 25),
            (ConstantMemory, 15),
            (Aliases, 20),
            (Restrict, 20),
            (Guards, 55),
            (Swaps, 40),
            (Loops, 60),
            (Exits, 35),
            (Switches, 14),
            (Gotos, 15),
            (Helpers, 20),
            (Offsets, 30),
            (SecondLaunch, 8),
        ] {
            roll(feature, percent, true);
        }
        roll(Halves, 6, abilities.halves);
        roll(Doubles, 15, abilities.doubles);
        let atomics = roll(Atomics, 20, true);
        roll(PartialGroups, 6, abilities.partial_groups);
        let vectors = roll(Vectors, 30, true);
        roll(SharedVectors, 30, vectors);
        let pointers = roll(Pointers, 30, true);
        roll(GenericPointers, 40, pointers && abilities.generic_pointers);
        roll(IntegerPointers, 20, true);
        let svm = roll(Svm, if atomics { 60 } else { 35 }, abilities.svm);
        roll(SystemSvm, 30, svm && abilities.system_svm);
        roll(PointersInArguments, 45, svm);
        roll(PointersInBuffers, 25, svm);
        roll(Links, 25, svm);
        roll(HiddenAllocations, 50, svm);
        roll(DisplacedPointers, 55, svm);
        let groups = roll(Groups, 55, true);
        let barriers = roll(Barriers, 45, groups);
        roll(LocalMemory, if barriers { 75 } else { 15 }, groups);
        roll(WorkGroupFunctions, 15, groups && abilities.work_group_functions);
        roll(SubGroups, 22, groups && abilities.sub_groups);
        Features(chosen)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.0.contains(&feature)
    }
}
