//! `CUDA_VISIBLE_DEVICES`.

/// As `nvidia-smi -L` prints it.
fn uuid_text(uuid: &[u8; 16]) -> String {
    let digits: String = uuid.iter().map(|byte| format!("{byte:02x}")).collect();
    let parts = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| &digits[range]);
    format!("gpu-{}", parts.join("-"))
}

/// Whether the list names a part of a GPU, which only libcuda can find.
pub fn names_partition(list: &str) -> bool {
    list.to_ascii_lowercase().contains("mig-")
}

/// The indices that `list` selects, in its order. An entry is an index or the start of
/// a UUID; as in CUDA, the list ends at the first entry that names no new GPU.
pub fn select(list: &str, count: usize, uuid_of: impl Fn(usize) -> Option<[u8; 16]>) -> Vec<usize> {
    let mut chosen = Vec::new();
    for entry in list.split(',') {
        let entry = entry.trim().trim_matches(['"', '\'']).to_ascii_lowercase();
        let matches: Vec<usize> = match entry.parse::<usize>() {
            Ok(index) => (index..count).take(1).collect(),
            Err(_) if entry.starts_with("gpu-") => (0..count)
                .filter(|&index| {
                    uuid_of(index).is_some_and(|uuid| uuid_text(&uuid).starts_with(&entry))
                })
                .collect(),
            Err(_) => Vec::new(),
        };
        match matches[..] {
            [index] if !chosen.contains(&index) => chosen.push(index),
            _ => break,
        }
    }
    chosen
}

#[test]
fn lists_select_and_reorder_until_a_bad_entry() {
    let select = |list| select(list, 3, |index| Some([0xa0 + index as u8; 16]));
    assert_eq!(select("2, 0"), [2, 0]);
    assert_eq!(select("1,-1,0"), [1]);
    assert_eq!(select("GPU-A1a1a1a1-a1,0,0,2"), [1, 0]);
    for none in ["", "3", "GPU-a", "none"] {
        assert_eq!(select(none), [0; 0]);
    }
}
