//! The kernel's configuration: the tree's `.config`, or else the defaults of the driver's Kconfig.

use std::fmt::Write;
use std::fs;

use super::super::error::BuildError;
use super::super::source::SourceFile;
use super::plan::Plan;

/// What is on in a kernel that has no `.config` to say otherwise.
const USUAL: &str = "CONFIG_SMP=y\nCONFIG_PCI=y\nCONFIG_DEBUG_FS=y\n";
/// For a driver that lies in no tree.
pub const USUAL_VERSION: [u32; 3] = [6, 12, 0];
const WITHOUT_KCONFIG: &str = "CONFIG_INFINIBAND_MTHCA_DEBUG=y\nCONFIG_MLX4_DEBUG=y\n";

impl Plan<'_> {
    pub(super) fn write_config(
        &mut self,
        main: &SourceFile,
        module: &str,
    ) -> Result<(), BuildError> {
        let place = fs::canonicalize(&main.path).unwrap_or_default();
        let trees = place.ancestors().filter(|folder| folder.join("drivers").is_dir());
        let config = trees.map(|tree| tree.join(".config")).find(|file| file.is_file());
        let settings = match (config, main.sibling("Kconfig")?) {
            (Some(path), _) => {
                self.note_input(&path);
                self.yours.push(".config".into());
                String::from_utf8_lossy(&SourceFile::read(&path)?.bytes).into_owned()
            }
            (None, Some(kconfig)) => {
                self.note_input(&kconfig.path);
                USUAL.to_owned() + &defaults(&String::from_utf8_lossy(&kconfig.bytes))
            }
            (None, None) => [USUAL, WITHOUT_KCONFIG].concat(),
        };
        let [major, minor, patch] = self.kernel_version().unwrap_or(USUAL_VERSION);
        let version = format!("KERNEL_VERSION({major}, {minor}, {})", patch.min(255));
        let text = format!(
            "#define KBUILD_MODNAME \"{module}\"\n\
             #ifndef LINUX_VERSION_CODE\n#define LINUX_VERSION_CODE {version}\n#endif\n"
        );
        self.write("shim/mgm_config.h", text + &macros(&settings))
    }

    pub(super) fn kernel_version(&self) -> Option<[u32; 3]> {
        self.tree.as_ref()?.version()
    }
}

/// Each option's first default that has no condition, as a `.config` has it.
fn defaults(kconfig: &str) -> String {
    let (mut settings, mut option) = (String::new(), None);
    for line in kconfig.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["config" | "menuconfig", name] => option = Some(name),
            ["default" | "def_bool" | "def_tristate", value] => {
                settings.extend(option.take().map(|name| format!("CONFIG_{name}={value}\n")));
            }
            _ => {}
        }
    }
    settings
}

/// A `-D` of the same name wins.
fn macros(settings: &str) -> String {
    let mut macros = String::new();
    for (name, value) in settings.lines().filter_map(|line| line.trim().split_once('=')) {
        let (suffix, value) = match value {
            _ if !name.starts_with("CONFIG_") => continue,
            "y" => ("", "1"),
            "m" => ("_MODULE", "1"),
            _ if value
                .starts_with(|first: char| first.is_ascii_digit() || "-\"".contains(first)) =>
            {
                ("", value)
            }
            _ => continue,
        };
        let _ = writeln!(macros, "#ifndef {name}{suffix}\n#define {name}{suffix} {value}\n#endif");
    }
    macros
}

#[test]
fn only_defaults_that_are_on_become_macros() {
    let kconfig = "config A\n\tdefault y\nconfig B\n\tdefault n\nconfig C\n\tdefault m\n\
        config D\n\tdefault y if X\n\tdefault 8\nconfig E\n\tbool\n";
    let text = macros(&defaults(kconfig));
    let defined: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("#define ")).collect();
    assert_eq!(defined, ["CONFIG_A 1", "CONFIG_C_MODULE 1", "CONFIG_D 8"]);
}
