/** The public API, for the `custom` modules of a user's playbook. */
export const loadApi = (): Promise<object> => import('../index.js');
