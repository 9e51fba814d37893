/* Modules and their parameters, which keep the values that they are defined with. */
#ifndef MGM_MODULE_H
#define MGM_MODULE_H

#include "compiler.h"

struct module;
#define THIS_MODULE ((struct module *)NULL)
#define EXPORT_SYMBOL(name) SHIM_NO_DECLARATION
#define EXPORT_SYMBOL_GPL(name) SHIM_NO_DECLARATION
#define EXPORT_SYMBOL_NS_GPL(...) SHIM_NO_DECLARATION
#define MODULE_AUTHOR(text) SHIM_NO_DECLARATION
#define MODULE_DESCRIPTION(text) SHIM_NO_DECLARATION
#define MODULE_LICENSE(text) SHIM_NO_DECLARATION
#define MODULE_VERSION(text) SHIM_NO_DECLARATION
#define MODULE_IMPORT_NS(name) SHIM_NO_DECLARATION
#define MODULE_PARM_DESC(name, text) SHIM_NO_DECLARATION
#define module_param(...) SHIM_NO_DECLARATION
#define module_param_named(...) SHIM_NO_DECLARATION
#define module_param_array(...) SHIM_NO_DECLARATION
#define module_param_string(...) SHIM_NO_DECLARATION
#define MODULE_DEVICE_TABLE(...) SHIM_NO_DECLARATION
#define KERNEL_VERSION(major, minor, patch) (((major) << 16) + ((minor) << 8) + (patch))
#define ALLOW_ERROR_INJECTION(...) SHIM_NO_DECLARATION

#endif
