/* Stands in when no mthca_memfree.h lies beside the driver. */
struct mthca_dev;
struct mthca_icm_table;
int mthca_table_get(struct mthca_dev *dev, struct mthca_icm_table *table, int object);
void mthca_table_put(struct mthca_dev *dev, struct mthca_icm_table *table, int object);
