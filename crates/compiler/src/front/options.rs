//! OpenCL's compiler and linker options, and the arguments that they become for clang.

use std::num::NonZeroU32;

use ferrule_binary::language::{self, Language};

/// Why an option string was refused.
#[derive(Debug, PartialEq)]
pub struct InvalidOptions(pub String);

/// Options that clang takes as they are.
const FORWARDED: &[&str] =
    &["-cl-fp32-correctly-rounded-divide-sqrt", "-cl-single-precision-constant", "-w"];

/// Options that permit something without requiring it, or ask for what is always done.
const IGNORED: &[&str] = &[
    "",
    "-O",
    "-O0",
    "-O1",
    "-O2",
    "-O3",
    "-cl-denorms-are-zero",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeroes",
    "-cl-no-signed-zeros",
    "-cl-no-subgroup-ifp",
    "-cl-opt-disable",
    "-cl-strict-aliasing",
    "-cl-unsafe-math-optimizations",
    "-g",
];

/// Errors in today's clang that other drivers only warn about, so that real kernels have them.
const TOLERATED: &[&str] =
    &["implicit-int", "incompatible-pointer-types", "int-conversion", "return-mismatch"];

/// Other vendors' tuning hints.
const IGNORED_PREFIXES: &[&str] = &["-cl-nv-", "-cl-intel-"];

/// Math options that a link may name. It is free not to apply them.
const LINK_HINTS: &[&str] = &["-cl-fast-relaxed-math", "-cl-finite-math-only"];

/// The options of `clBuildProgram` and `clCompileProgram`.
#[derive(Debug, PartialEq)]
pub struct CompileOptions<'a> {
    /// What the device accepts.
    pub language: &'a Language,
    /// The value of `-cl-std`.
    standard: String,
    /// Whether the local size of a launch must divide its global size, where an option says so.
    pub uniform_groups: Option<bool>,
    pub relaxed_math: bool,
    /// The most registers that a GPU's thread should use.
    pub max_registers: Option<NonZeroU32>,
    pub is_debugged: bool,
    /// Keep source lines and the names of variables.
    line_tables: bool,
    /// Where a debugger finds the source.
    source_path: Option<String>,
    forwarded: Vec<String>,
}

impl<'a> CompileOptions<'a> {
    pub fn parse(text: &str, language: &'a Language) -> Result<Self, InvalidOptions> {
        let mut options = Self {
            language,
            standard: "CL1.2".into(),
            uniform_groups: None,
            relaxed_math: false,
            max_registers: None,
            is_debugged: false,
            line_tables: false,
            source_path: None,
            forwarded: Vec::new(),
        };
        let mut words = split(text)?.into_iter();
        while let Some(word) = words.next() {
            let mut forward = |argument: &str| options.forwarded.push(argument.to_owned());
            match word.as_str() {
                "-D" | "-U" | "-I" | "-include" => {
                    let missing = || InvalidOptions(format!("'{word}' needs a value"));
                    forward(&word);
                    forward(&words.next().ok_or_else(missing)?);
                }
                // These give LLVM no freedom: every variant of a kernel must compute the same bits.
                "-cl-fast-relaxed-math" | "-cl-finite-math-only" => {
                    forward("-U__FINITE_MATH_ONLY__");
                    forward("-D__FINITE_MATH_ONLY__");
                    if word == "-cl-fast-relaxed-math" {
                        forward("-D__FAST_RELAXED_MATH__");
                        options.relaxed_math = true;
                    }
                }
                "-cl-uniform-work-group-size" => options.uniform_groups = Some(true),
                "-cl-arm-non-uniform-work-group-size" => options.uniform_groups = Some(false),
                "-g" => options.is_debugged = true,
                "-s" => {
                    let missing = || InvalidOptions("'-s' needs the source's path".into());
                    options.source_path = Some(words.next().ok_or_else(missing)?);
                }
                "-gline-tables-only" => options.line_tables = true,
                word if word.split('=').next() == Some("-cl-nv-maxrregcount") => {
                    let value = word.split_once('=').map(|it| it.1.into()).or_else(|| words.next());
                    let value = value.unwrap_or_default();
                    let invalid = |_| InvalidOptions(format!("'{word}' needs a positive number"));
                    options.max_registers = Some(value.parse().map_err(invalid)?);
                }
                "-cl-nv-opt-level" | "-cl-nv-arch" => _ = words.next(),
                word if FORWARDED.contains(&word) => forward(word),
                word if IGNORED.contains(&word) => {}
                word if starts_with_any(word, IGNORED_PREFIXES) => {}
                word if starts_with_any(word, &["-D", "-U", "-I", "-W"]) => forward(word),
                word => match word.strip_prefix("-cl-std=") {
                    Some(name) => options.standard = standard(name, language)?,
                    None => return Err(unknown(word)),
                },
            }
        }
        Ok(options)
    }

    /// The arguments of `clang -cc1`, without the input file.
    pub(super) fn clang_arguments(&self) -> Vec<String> {
        // Kernels pun types freely, so nothing is assumed from them (`-relaxed-aliasing`).
        // The shim judges extension pragmas, since clang does not know all of ours.
        let fixed = "-triple spir64 -O2 -disable-llvm-passes -relaxed-aliasing -ffp-contract=on \
            -fno-strict-float-cast-overflow \
            -fdeclare-opencl-builtins -cl-kernel-arg-info -nostdsysteminc -nobuiltininc \
            -fno-threadsafe-statics -ferror-limit 100 -fbracket-depth 1024 -Wno-ignored-pragmas \
            -DCL_VERSION_3_1=310";
        let mut arguments: Vec<String> = fixed.split_whitespace().map(String::from).collect();
        if !self.forwarded.iter().any(|argument| argument == "-Werror") {
            arguments.extend(TOLERATED.iter().map(|warning| format!("-Wno-error={warning}")));
        }
        if self.standard == "CL3.1" {
            // Clang stops at 3.0, which with our extensions is the same language.
            let as_3_0 = ["-cl-std=CL3.0", "-U__OPENCL_C_VERSION__", "-D__OPENCL_C_VERSION__=310"];
            arguments.extend(as_3_0.map(String::from));
        } else {
            arguments.push(format!("-cl-std={}", self.standard));
        }
        arguments.push(format!("-D__OPENCL_VERSION__={}", language::OPENCL_VERSION));
        arguments.push(format!(
            "-DCL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE={}",
            language::MAX_GLOBAL_VARIABLE_SIZE
        ));
        let Language { extensions, features, .. } = self.language;
        let enabled: String =
            extensions.iter().chain(features).flat_map(|name| [",+", name]).collect();
        arguments.push(format!("-cl-ext=-all{enabled}"));
        // Clang defines only the extensions that it knows, and many only from OpenCL C 2.0 on.
        arguments.extend(extensions.iter().map(|name| format!("-D{name}")));
        let detail = if self.is_debugged {
            "-debug-info-kind=standalone"
        } else if self.line_tables {
            "-debug-info-kind=line-tables-only"
        } else {
            "-discard-value-names"
        };
        arguments.push(detail.into());
        let source = super::files::SOURCE;
        arguments.extend(
            self.source_path.iter().map(|path| format!("-fdebug-prefix-map={source}={path}")),
        );
        arguments.extend(self.forwarded.iter().cloned());
        arguments
    }

    /// Further arguments that give OpenCL C 1.x the types and functions of the device's extensions, which
    /// clang has only in later versions. It is 3.0 without the features that change the language itself.
    pub(super) fn extension_arguments(&self) -> Option<Vec<String>> {
        let minor = self.standard.strip_prefix("CL1.")?;
        let arguments = [
            "-cl-std=CL3.0",
            "-cl-ext=-__opencl_c_generic_address_space,-__opencl_c_program_scope_global_variables,\
             -__opencl_c_pipes,-__opencl_c_device_enqueue",
            "-foffload-uniform-block",
            &format!("-D__FERRULE_C_VERSION=1{minor}0"),
        ];
        Some(arguments.map(String::from).into())
    }

    /// The value of clang's `-x`.
    pub(super) fn input_kind(&self) -> &'static str {
        if self.standard.starts_with("CLC++") { "clcpp" } else { "cl" }
    }
}

/// The options of `clLinkProgram`.
#[derive(Debug, Default, PartialEq)]
pub struct LinkOptions {
    pub create_library: bool,
}

impl LinkOptions {
    pub fn parse(text: &str) -> Result<Self, InvalidOptions> {
        let words = split(text)?;
        let create_library = words.iter().any(|word| word == "-create-library");
        for word in &words {
            match word.as_str() {
                "-create-library" => {}
                "-enable-link-options" if create_library => {}
                "-enable-link-options" => {
                    return Err(InvalidOptions(format!("'{word}' needs '-create-library'")));
                }
                word if LINK_HINTS.contains(&word) || IGNORED.contains(&word) => {}
                word => return Err(unknown(word)),
            }
        }
        Ok(Self { create_library })
    }
}

/// The usual spelling of a value of `-cl-std`.
fn standard(name: &str, language: &Language) -> Result<String, InvalidOptions> {
    let c = language.c_versions.iter().map(|(major, minor)| format!("CL{major}.{minor}"));
    let cxx = ["CLC++", "CLC++1.0", "CLC++2021"].into_iter().filter(|_| language.has_cxx);
    let known: Vec<_> = c.chain(cxx.map(String::from)).collect();
    let found = known.iter().find(|known| known.eq_ignore_ascii_case(name)).cloned();
    found.ok_or_else(|| InvalidOptions(format!("'-cl-std={name}' is none of {}", known.join(", "))))
}

fn unknown(word: &str) -> InvalidOptions {
    InvalidOptions(format!("unknown option '{word}'"))
}

fn starts_with_any(word: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| word.starts_with(prefix))
}

/// Splits at white space outside quotes. Unlike a shell it knows no comments, and it keeps what
/// belongs to C: character constants, and backslashes before anything but a quote or a space.
fn split(text: &str) -> Result<Vec<String>, InvalidOptions> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut rest = text.trim_start_matches('\u{feff}');
    while let Some(next) = rest.chars().next() {
        let after = &rest[next.len_utf8()..];
        let (kept, consumed) = match next {
            '\\' if after.starts_with(['"', '\'', ' ']) => (&after[..1], 2),
            _ if quote == Some(next) => {
                quote = None;
                ("", 1)
            }
            '\'' if quote.is_none() && word.as_ref().is_some_and(|word| word.contains('=')) => {
                let length = character_constant_length(rest);
                quote = length.is_none().then_some(next);
                (&rest[..length.unwrap_or(0)], length.unwrap_or(1))
            }
            '"' | '\'' if quote.is_none() => {
                quote = Some(next);
                ("", 1)
            }
            _ if quote.is_none() && next.is_ascii_whitespace() => {
                words.extend(word.take());
                rest = after;
                continue;
            }
            _ => (&rest[..next.len_utf8()], next.len_utf8()),
        };
        word.get_or_insert_default().push_str(kept);
        rest = &rest[consumed..];
    }
    if let Some(quote) = quote {
        return Err(InvalidOptions(format!("a {quote} in the options is never closed")));
    }
    words.extend(word);
    Ok(words)
}

/// The length of the C character constant at the start of `text`, if there is one.
fn character_constant_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'\'', b'\\', _, rest @ ..] => Some(4 + rest.iter().take(3).position(|&c| c == b'\'')?),
        [b'\'', _, b'\'', ..] => Some(3),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_split_as_people_type_them() {
        let cases: [(&str, &[&str]); 7] = [
            ("  -w\r\n\t-I \"my dir\" ", &["-w", "-I", "my dir"]),
            ("-I\"a b\" -I'c d' -Ie\\ f", &["-Ia b", "-Ic d", "-Ie f"]),
            ("-D XM2S(x)=#x", &["-D", "XM2S(x)=#x"]),
            (r#"-DS="\"a b\n\"""#, &[r#"-DS="a b\n""#]),
            (
                r"-DA='a' -DB='\n' -DC=' ' -DD='\x41'",
                &["-DA='a'", r"-DB='\n'", "-DC=' '", r"-DD='\x41'"],
            ),
            ("-DT='unsigned int'", &["-DT=unsigned int"]),
            ("-I \"\" -DÉ=é", &["-I", "", "-DÉ=é"]),
        ];
        for (text, words) in cases {
            assert_eq!(split(text).unwrap(), words, "{text}");
        }
    }

    #[test]
    fn faulty_options_are_refused() {
        for text in [
            "-D",
            "-I \"open",
            "-cl-std=CL9.9",
            "-load evil.so",
            "file.cl",
            "-cl-nv-maxrregcount=0",
        ] {
            assert!(CompileOptions::parse(text, &Language::portable()).is_err(), "{text}");
        }
        for text in ["-enable-link-options", "-DX"] {
            assert!(LinkOptions::parse(text).is_err(), "{text}");
        }
    }
}
