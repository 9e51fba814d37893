//! The card as a PCI device for a virtual machine.
