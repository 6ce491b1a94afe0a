# SPDX-License-Identifier: GPL-2.0-only OR MIT
# Builds for the running kernel, or for the one whose headers KDIR names.
KDIR ?= /lib/modules/$(shell uname -r)/build

# BTF would need pahole and the kernel's own image, and nothing here uses it.
KBUILD = $(MAKE) -C $(KDIR) M=$(CURDIR) CONFIG_DEBUG_INFO_BTF_MODULES=

.PHONY: modules install clean

modules clean: $(KDIR)/Makefile
	+$(KBUILD) $@

install: modules
	+$(KBUILD) modules_install
	$(if $(INSTALL_MOD_PATH),,depmod)

$(KDIR)/Makefile:
	$(error $(KDIR) has no kernel headers; install those of your kernel, or set KDIR)
