//! Fitting the shim to mlx4's `mcg.c`, which needs its own `mlx4.h`, `alloc.c` and `linux/mlx4`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{self, PathBuf};

use super::super::coverage::LeftOut;
use super::super::error::BuildError;
use super::super::source::SourceFile;
use super::options::Flavour;
use super::plan::{Plan, excerpt};

static OTHER_MODES: LeftOut = LeftOut {
    what: "device-managed steering, as the card is in B0 mode",
    parts_of_names: &[
        "FLOW_STEERING",
        "mlx4_flow_",
        "trans_rule",
        "dmfs",
        "sw_to_hw",
        "hw_rule",
        "mlx4_err_rule",
        "mlx4_tunnel",
    ],
};

/// The functions of `main.c` that set up and free what `mcg.c` works on.
const STEERING: [&str; 2] = ["mlx4_init_steering", "mlx4_clear_steering"];
/// They are static, so `device.c` reaches them through these.
const STEERING_CALLS: &str = "#line 1 \"shim/mlx4/device.c\"
int mgm_set_up_steering(struct mlx4_dev *dev) { return mlx4_init_steering(dev); }
void mgm_take_down_steering(struct mlx4_dev *dev) { mlx4_clear_steering(dev); }
";

impl Plan<'_> {
    pub(super) fn add_mlx4(&mut self, main: &SourceFile) -> Result<(), BuildError> {
        let beside = path::absolute(&main.path)?.with_file_name("");
        let named =
            self.options.flags.include_folders.iter().filter_map(|it| path::absolute(it).ok());
        let folders: Vec<PathBuf> = [beside].into_iter().chain(named).collect();
        let missing = |name| BuildError::MissingMlx4File(main.path.clone(), name);
        let find = |name| {
            folders.iter().map(|it| it.join(name)).find(|it| it.is_file()).ok_or(missing(name))
        };
        let (header, allocator) = (find("mlx4.h")?, find("alloc.c")?);

        // The tree's other headers are the kernel's, which the shim replaces.
        let header = fs::canonicalize(header)?;
        let trees = header.ancestors().map(|folder| folder.join("include"));
        let mut places = folders.iter().cloned().chain(trees).map(|it| it.join("linux/mlx4"));
        let public =
            places.find(|it| it.join("device.h").is_file()).ok_or(missing("include/linux/mlx4"))?;
        fs::create_dir_all(self.folder.path().join("shim/linux"))?;
        symlink(&public, self.folder.path().join("shim/linux/mlx4"))?;
        for entry in fs::read_dir(&public)? {
            self.note_input(&entry?.path());
        }
        self.header_folders.push(header.with_file_name(""));

        self.add_user_file(main)?;
        let mut allocator = SourceFile::read(&allocator)?;
        let probe = find("main.c").ok().map(|path| SourceFile::read(&path)).transpose()?;
        let probe = probe.filter(|file| STEERING.iter().all(|name| file.mentions(name)));
        let steering =
            probe.as_ref().map(|file| format!("\n{}{STEERING_CALLS}", excerpt(file, &STEERING)));
        // A unit of their own would cost another reading of every header.
        allocator.bytes.extend(steering.unwrap_or_default().bytes());
        self.add_user_file(&allocator)?;
        self.use_shim(main, "mlx4_core", "mlx4/device.c")?;
        self.yours.extend(["alloc.c", "mlx4.h", "include/linux/mlx4"].map(String::from));
        self.shim.extend(["the kernel", "the commands (B0 steering)"].map(String::from));
        match probe {
            Some(file) => {
                self.note_input(&file.path);
                self.yours.push(format!("{} from main.c", STEERING.join(" and ")));
            }
            // A bare build has a device of its own.
            None if matches!(self.options.flavour, Flavour::Bare(_)) => {}
            None => {
                self.our_units.push("shim/mlx4/steering.c".into());
                self.shim.push("the steering lists, as there is no main.c".into());
            }
        }
        self.left_out = Some(&OTHER_MODES);
        Ok(())
    }
}
