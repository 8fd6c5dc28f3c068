//! A case as text: the kernel, and its launches in comments.

use crate::case::Case;
use crate::language::{Scalar, print};
use crate::setup::{Argument, Launch, NdRange, Storage};

/// The elements that are shown of each allocation.
const SHOWN: usize = 8;

pub fn case(case: &Case) -> String {
    let launches = &case.setup.launches;
    let mut lines: Vec<_> =
        case.setup.reached(&launches[0]).into_iter().map(|it| allocation(case, it)).collect();
    for (index, launch) in launches.iter().enumerate() {
        lines.push(format!("Launch {index}: {}", range(&launch.range)));
        lines.extend(arguments(case, launch));
    }
    format!("{}\n{}", print::source(&case.program), comment(&lines.join("\n")))
}

pub fn comment(text: &str) -> String {
    text.lines().map(|line| format!("// {line}\n")).collect()
}

fn allocation(case: &Case, index: usize) -> String {
    let (allocation, element) = (&case.setup.allocations[index], &case.elements[index]);
    let length = allocation.data.bytes.len() / element.size();
    let head = format!("Allocation {index}: {element}[{length}], {:?}", allocation.storage);
    let lead = match allocation.lead >> 30 {
        _ if allocation.storage == Storage::Local => return head,
        0 => String::new(),
        gibibytes => format!(", {gibibytes} GiB into its mapping"),
    };
    let first =
        print::initialiser(&element.clone().array(length.min(SHOWN)), &allocation.data.bytes);
    format!("{head}{lead}, starts with {first}")
}

fn range(range: &NdRange) -> String {
    let [global, local, offset] = [range.global, range.local, range.offset]
        .map(|sizes| format!("{:?}", &sizes[..range.dimensions]));
    format!(
        "global {global}, local {}, offset {offset}",
        if range.leaves_local_open { "open" } else { &local }
    )
}

fn arguments(case: &Case, launch: &Launch) -> Vec<String> {
    let line = |(&id, argument): (&usize, &Argument)| {
        let mut pointer = [0; 8];
        let bytes = match argument {
            Argument::Value(data) => &data.bytes[..],
            Argument::Pointer(address) => {
                Scalar::ULong.write(&mut pointer, address.0);
                &pointer
            }
        };
        format!("    v{id} = {}", print::initialiser(&case.program.variables[id].ty, bytes))
    };
    case.program.kernel().parameters.iter().zip(&launch.arguments).map(line).collect()
}
