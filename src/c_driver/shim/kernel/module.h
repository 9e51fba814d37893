/* Modules and their parameters, which keep the values that they are defined with. */
#ifndef MGM_MODULE_H
#define MGM_MODULE_H

#include "compiler.h"

struct module;
#define THIS_MODULE ((struct module *)NULL)
#define EXPORT_SYMBOL(name) MGM_NO_DECLARATION
#define EXPORT_SYMBOL_GPL(name) MGM_NO_DECLARATION
#define EXPORT_SYMBOL_NS_GPL(...) MGM_NO_DECLARATION
#define MODULE_AUTHOR(text) MGM_NO_DECLARATION
#define MODULE_DESCRIPTION(text) MGM_NO_DECLARATION
#define MODULE_LICENSE(text) MGM_NO_DECLARATION
#define MODULE_VERSION(text) MGM_NO_DECLARATION
#define MODULE_IMPORT_NS(name) MGM_NO_DECLARATION
#define MODULE_PARM_DESC(name, text) MGM_NO_DECLARATION
#define module_param(...) MGM_NO_DECLARATION
#define module_param_named(...) MGM_NO_DECLARATION
#define module_param_array(...) MGM_NO_DECLARATION
#define module_param_string(...) MGM_NO_DECLARATION
#define MODULE_DEVICE_TABLE(...) MGM_NO_DECLARATION
#define KERNEL_VERSION(major, minor, patch) (((major) << 16) + ((minor) << 8) + (patch))
#define ALLOW_ERROR_INJECTION(...) MGM_NO_DECLARATION

#endif
