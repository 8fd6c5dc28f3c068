use super::*;

#[test]
fn most_cases_are_legal_as_made() {
    let abilities = &Abilities::ALL;
    let mut rejected = Vec::new();
    for seed in 0..400 {
        let dice = &Dice::new(seed);
        let case = Generator::new(dice, &Features::choose(dice, abilities), abilities).into_case();
        rejected.extend(
            oracle::interpret(&case, abilities.sub_group_size).err().map(|why| (why, seed)),
        );
    }
    assert!(rejected.len() < 10, "{rejected:?}");
}

#[test]
fn a_seed_always_gives_the_same_case() {
    let text = |seed| crate::describe::case(&generate(seed, &Abilities::ALL).0);
    assert_eq!(text(7), text(7));
    assert_ne!(text(7), text(8));
}
