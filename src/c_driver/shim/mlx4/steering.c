/* Stands in for mlx4_init_steering and mlx4_clear_steering, if the driver comes without main.c. */
#include "kernel/runtime.h"
#include "mlx4.h"

#undef SHIM_TRACED
#define SHIM_TRACED(call) (call)

#define FOR_EACH_LIST(dev, port, type) \
	for (struct mlx4_steer *port = mlx4_priv(dev)->steer; port < mlx4_priv(dev)->steer + dev->caps.num_ports; port++) \
		for (int type = 0; type < MLX4_NUM_STEERS; type++)

int mgm_set_up_steering(struct mlx4_dev *dev)
{
	mlx4_priv(dev)->steer = kcalloc(dev->caps.num_ports, sizeof(struct mlx4_steer), GFP_KERNEL);
	if (!mlx4_priv(dev)->steer)
		return -ENOMEM;
	FOR_EACH_LIST(dev, port, type) {
		INIT_LIST_HEAD(&port->promisc_qps[type]);
		INIT_LIST_HEAD(&port->steer_entries[type]);
	}
	return 0;
}

static void free_qps(struct list_head *qps)
{
	struct mlx4_promisc_qp *qp, *next;

	list_for_each_entry_safe(qp, next, qps, list)
		kfree(qp);
}

void mgm_take_down_steering(struct mlx4_dev *dev)
{
	struct mlx4_steer_index *entry, *next;

	FOR_EACH_LIST(dev, port, type) {
		free_qps(&port->promisc_qps[type]);
		list_for_each_entry_safe(entry, next, &port->steer_entries[type], list) {
			free_qps(&entry->duplicates);
			kfree(entry);
		}
	}
	kfree(mlx4_priv(dev)->steer);
}
